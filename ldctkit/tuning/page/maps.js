// Choose a map, and paint it over the image.

import { shownExtras } from "./slices.js";
import { chosenMap, onUpdate, rounded, series, state, update, viewer } from "./state.js";
import { element } from "./viewer/page.js";

const TICKS = 5;
const MIN_RATIO = 1.2; // so that a flat map looks flat
let scale = null;

function addButton(group, label, content, isChosen, changes) {
  const button = Object.assign(document.createElement("button"), { ariaLabel: label, onclick: () => update(changes()) });
  button.append(...content);
  element(group).append(button);
  onUpdate(() => (button.ariaPressed = String(isChosen())));
}

addButton("maps", "No map", ["None"], () => state.axis === null, () => ({ axis: null }));
for (const axis of new Set(series.maps.map((map) => map.axis))) {
  const subscript = Object.assign(document.createElement("sub"), { textContent: axis });
  addButton("maps", `σ${axis}`, ["σ", subscript], () => state.axis === axis, () => ({ axis }));
}
for (const stage of new Set(series.maps.map((map) => map.stage).filter(Boolean))) {
  const isChosen = () => state.stage === stage && chosenMap()?.stage !== null;
  const changes = () => ({ stage, axis: chosenMap()?.stage ? state.axis : series.maps[0].axis });
  addButton("stages", `Stage ${stage}`, [stage === "1" ? "Stage 1" : stage], isChosen, changes);
}
element("opacity").oninput = ({ target }) => update({ opacity: target.valueAsNumber });

// The scale covers every width of the slice on the screen. While that slice is edited it only grows, so that the
// colours show the change.
function fitScale({ map, kind }) {
  const subject = `${state.stack} ${viewer.shown.index} ${kind.key}`;
  let [min, max] = scale?.subject === subject ? [scale.min, scale.max] : [Infinity, 0];
  for (const width of map) {
    if (width > 0 && width < min) min = width;
    if (width > max) max = width;
  }
  const ends = max ? [min, max] : [1, 1];
  const spare = Math.sqrt(Math.max(1, (MIN_RATIO * ends[0]) / ends[1]));
  scale = { subject, map, min, max, low: Math.log(ends[0] / spare), high: Math.log(ends[1] * spare) };
}

function showLegend({ colours, unit }) {
  const pixels = Uint8ClampedArray.from(colours.flatMap((colour) => [...colour, 255]));
  element("legend-bar").getContext("2d").putImageData(new ImageData(pixels, colours.length), 0, 0);
  const ticks = Array.from({ length: TICKS }, (_, step) => {
    const share = step / (TICKS - 1);
    const tick = document.createElement("span");
    tick.textContent = rounded(Math.exp(scale.low + share * (scale.high - scale.low))) + (share === 1 ? ` ${unit}` : "");
    tick.style.left = `${100 * share}%`;
    return tick;
  });
  element("ticks").replaceChildren(...ticks);
}

onUpdate(() => {
  const extras = shownExtras();
  if (extras?.kind && scale?.map !== extras.map) {
    fitScale(extras);
    showLegend(extras.kind);
  }
  element("legend").hidden = !extras?.kind || scale.max === 0;
});

viewer.tint = {
  key: () => state.opacity,
  paint({ data }) {
    const { map, kind } = shownExtras();
    if (!kind) return;
    const [{ low, high }, { opacity }] = [scale, state];
    for (let place = 0; place < map.length; place++) {
      if (!(map[place] > 0)) continue; // padding, or a width that is not in use
      const colour = kind.colours[Math.round((255 * (Math.log(map[place]) - low)) / (high - low))];
      for (let part = 0; part < 3; part++) data[4 * place + part] += (colour[part] - data[4 * place + part]) * opacity;
    }
  },
};

viewer.readoutAt = (place) => {
  const { map, kind } = shownExtras();
  return kind && map[place] >= 0 ? `σ${kind.axis} ${rounded(map[place])} ${kind.unit}` : "";
};
