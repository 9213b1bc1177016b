// The controls that change what is shown, and nothing that is saved.

import { zoomBy } from "./layout.js";
import { element, onUpdate, rounded, selectedRegion, series, sliceIndex, stack, state, update } from "./state.js";

export const ZOOM_STEP = Math.SQRT2;

function choice(id, current, choose) {
  for (const button of element(id).children) {
    button.onclick = () => update(choose(button.value));
    onUpdate(() => (button.ariaPressed = String(button.value === String(current() ?? ""))));
  }
}

function number(id, key = id) {
  const input = element(id);
  input.oninput = () => input.value && input.validity.valid && update({ [key]: input.valueAsNumber });
  let shown;
  onUpdate(() => {
    if (shown !== state[key]) input.value = shown = state[key];
  });
}

function addButton(id, value, ...content) {
  const button = Object.assign(document.createElement("button"), { value });
  button.append(...content);
  element(id).append(button);
  return button;
}

for (const [axis, { name }] of series.axes.entries()) {
  const subscript = Object.assign(document.createElement("sub"), { textContent: name });
  addButton("maps", axis, "σ", subscript).ariaLabel = `σ${name}`;
}
for (const stage of stack().colour_ranges.keys()) {
  addButton("stages", stage, stage ? stage + 1 : "Stage 1").ariaLabel = `Stage ${stage + 1}`;
}
element("stack").append(...series.stacks.map(({ planes }, index) => new Option(`Stack ${index + 1} (${planes})`)));
element("stack").hidden = series.stacks.length < 2;
element("stack").onchange = ({ target: { selectedIndex } }) =>
  update({ stack: selectedIndex, plane: series.stacks[selectedIndex].planes >> 1, time: 0, selected: null });

// A slider takes its value only once it has its range.
onUpdate(() => {
  element("slice").max = stack().planes - 1;
  element("time").max = stack().times - 1;
});

choice("views", () => state.view, (view) => ({ view }));
choice("tools", () => state.tool, (tool) => ({ tool }));
choice("maps", () => state.axis, (axis) => ({ axis: axis ? Number(axis) : null }));
choice("stages", () => state.stage, (stage) => ({ stage: Number(stage), axis: state.axis ?? 0 }));
choice("presets", () => [state.level, state.width], (preset) => {
  const [level, width] = preset.split(",").map(Number);
  return { level, width };
});
for (const id of ["level", "width", "opacity", "time"]) number(id);
number("slice", "plane");
element("zoom-in").onclick = () => zoomBy(ZOOM_STEP);
element("zoom-out").onclick = () => zoomBy(1 / ZOOM_STEP);
element("zoom-fit").onclick = () => zoomBy(0);

onUpdate(() => {
  const { planes, times, slices } = stack();
  const { position_mm, time } = slices[sliceIndex()];
  element("stack").selectedIndex = state.stack;
  element("slice-text").value = `${state.plane + 1} of ${planes} · ${position_mm.toFixed(1)} mm`;
  element("time-text").value = `${time + 1} of ${times}`;
  element("times").hidden = times < 2;
  element("zoom-fit").textContent = state.zoom === 1 ? "Fit" : `${state.zoom.toFixed(1)}×`;
  showBand(selectedRegion(), planes);
  showLegend();
});

function showBand(region, planes) {
  const band = element("band");
  band.hidden = !region;
  if (!region) return;
  const along = (steps) => `(100% - 16px) * ${steps / Math.max(planes - 1, 1)}`; // the thumb is 16 px wide
  band.style.left = `calc(${along(region.first)} + 4px)`;
  band.style.width = `calc(${along(region.last - region.first)} + 8px)`;
}

function showLegend() {
  element("legend").hidden = state.axis === null;
  if (state.axis === null) return;
  const { unit, colours } = series.axes[state.axis];
  const [low, high] = stack().colour_ranges[state.stage][state.axis].map(rounded);
  element("legend-low").textContent = low;
  element("legend-high").textContent = `${high} ${unit}`;
  const pixels = Uint8ClampedArray.from(colours.flatMap((colour) => [...colour, 255]));
  element("legend-bar").getContext("2d").putImageData(new ImageData(pixels, colours.length), 0, 0);
}
