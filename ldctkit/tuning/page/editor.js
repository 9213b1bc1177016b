// The list of regions, and the controls of the selected one.

import { adjustmentOf, commit, deleteRegion, edit, neutral, preview, select } from "./edits.js";
import { shownExtras } from "./slices.js";
import { clamp, covers, onUpdate, rounded, same, selectedRegion, series, state, viewer } from "./state.js";
import { element } from "./viewer/page.js";

const lastOfRegionsStack = () => series.scenes[selectedRegion().stack].positions_mm.length - 1;
let shown = null;

const rows = series.axes.map(({ name, unit, meaning, max_scale }, axis) => {
  const row = element("width-controls").content.firstElementChild.cloneNode(true);
  const [scale, cap] = row.querySelectorAll("input");
  row.querySelector("sub").textContent = name;
  row.querySelector(".meaning").textContent = meaning;
  row.querySelector(".unit").textContent = unit;

  Object.assign(scale, { ariaLabel: `Scale σ${name}`, max: Math.log2(max_scale) });
  scale.oninput = () => preview((edits) => (adjustmentOf(edits).scale[axis] = Number(rounded(2 ** scale.value))));
  scale.onchange = commit;
  scale.ondblclick = () => edit((edits) => (adjustmentOf(edits).scale[axis] = 1));

  Object.assign(cap, { ariaLabel: `Cap σ${name}`, min: series.limits.cap });
  cap.onchange = () =>
    cap.checkValidity() && edit((edits) => (adjustmentOf(edits).cap[axis] = cap.value ? cap.valueAsNumber : null));
  cap.onblur = showEdits;

  element("widths").append(row);
  return { scale, cap, factor: row.querySelector("output"), now: row.querySelector(".now"), name, unit };
});

for (const [end, other, furthest] of [["first", "last", Math.max], ["last", "first", Math.min]]) {
  element(end).onchange = ({ target }) => {
    if (!target.value) return;
    const plane = clamp(Math.round(target.valueAsNumber) - 1, 0, lastOfRegionsStack());
    setSlices({ [end]: plane, [other]: furthest(plane, selectedRegion()[other]) });
  };
  element(end).onblur = showEdits;
}
element("all-slices").onclick = () => setSlices({ first: 0, last: lastOfRegionsStack() });
element("reset").onclick = () => edit((edits) => Object.assign(adjustmentOf(edits), neutral()));
element("delete").onclick = deleteRegion;
element("go").onclick = () => select(state.selected);

function setSlices(range) {
  edit((edits) => Object.assign(edits.regions[state.selected], range));
}

onUpdate(() => {
  if (!same(shown, [state.edits, state.selected])) {
    shown = [state.edits, state.selected];
    showList();
    showEdits();
  }
  showWidths();
});

// Buttons are reused: a click whose press ends a typed number must still find its button.
function showList() {
  const list = element("regions");
  const { everywhere, regions } = state.edits;
  const entries = [{ adjustment: everywhere }, ...regions];
  while (list.children.length > entries.length) list.lastChild.remove();
  for (const [place, { adjustment, first, last }] of entries.entries()) {
    const button = list.children[place] ?? list.appendChild(listButton(place));
    const slices = place ? [first === last ? `slice ${first + 1}` : `slices ${first + 1}–${last + 1}`] : [];
    button.lastChild.textContent = [...slices, same(adjustment, neutral()) ? "as fitted" : "edited"].join(" · ");
    button.ariaPressed = String(place - 1 === (state.selected ?? -1));
  }
}

function listButton(place) {
  const button = document.createElement("button");
  button.append(place ? `Region ${place}` : "Whole series", document.createElement("span"));
  button.onclick = () => select(place ? place - 1 : null);
  return button;
}

function showEdits() {
  const region = selectedRegion();
  const { scale, cap } = adjustmentOf(state.edits);
  element("hint").hidden = state.edits.regions.length > 0;
  element("extent").hidden = element("delete").hidden = !region;
  element("reset").disabled = same(adjustmentOf(state.edits), neutral());
  if (region) for (const end of ["first", "last"]) element(end).value = region[end] + 1;
  for (const [axis, row] of rows.entries()) {
    row.scale.value = Math.log2(scale[axis]);
    row.factor.value = `×${scale[axis].toFixed(2)}`;
    row.cap.value = cap[axis] ?? "";
  }
}

function showWidths() {
  const region = selectedRegion();
  const isAway = Boolean(region) && !covers(region);
  element("away").hidden = !isAway;
  element("widths").disabled = isAway;
  viewer.controls.showBand(region?.stack === state.stack ? region : null);
  const widths = (!isAway && shownExtras()?.widths) || {};
  const brief = (value) => Number(value.toPrecision(2));
  for (const { now, name, unit } of rows) {
    const spans = series.maps
      .filter(({ axis, key }) => axis === name && widths[key])
      .map(({ key, stage }) => `${stage ? `Stage ${stage}` : "All stages"}: ${widths[key].map(brief).join("–")} ${unit}`);
    const isUnused = series.maps.some(({ axis, key }) => axis === name && widths[key]?.[1] === 0);
    now.textContent = isUnused ? "Not in use on this slice" : spans.join(" · ");
  }
}
