// Change the edits, with undo. A drag makes many previews and one step.

import { clamp, covers, same, series, stack, state, update } from "./state.js";

const DEFAULT_DEPTH = 2; // slices on each side of a new region's
const past = [];
const future = [];
let committed = state.edits;

export const neutral = () => ({ scale: [1, 1, 1], cap: [null, null, null] });
export const adjustmentOf = (edits) => edits.regions[state.selected]?.adjustment ?? edits.everywhere;
export const canUndo = () => past.length > 0;
export const canRedo = () => future.length > 0;

export function preview(change, more = {}) {
  const edits = structuredClone(state.edits);
  change(edits);
  update({ edits, ...more });
}

export function commit() {
  if (same(state.edits, committed)) return;
  past.push(committed);
  future.length = 0;
  committed = state.edits;
  update({});
}

export function edit(change, more) {
  preview(change, more);
  commit();
}

export const undo = () => travel(past, future);
export const redo = () => travel(future, past);

function travel(from, to) {
  if (!from.length) return;
  to.push(committed);
  const count = committed.regions.length;
  committed = from.pop();
  update({ edits: committed, selected: committed.regions.length === count ? state.selected : null });
}

export function addRegion(outline) {
  const selected = state.edits.regions.length;
  if (selected >= series.limits.regions) return update({ error: `There may be at most ${selected} regions.` });
  const [first, last] = [-DEFAULT_DEPTH, DEFAULT_DEPTH].map((step) => clamp(state.plane + step, 0, stack().planes - 1));
  const region = { stack: state.stack, first, last, outline, adjustment: neutral() };
  edit((edits) => edits.regions.push(region), { selected, tool: "move" });
}

export function deleteRegion() {
  if (state.selected !== null) edit((edits) => edits.regions.splice(state.selected, 1), { selected: null });
}

// And go to the region, if it is out of sight.
export function select(selected) {
  const region = state.edits.regions[selected];
  const away = region && !covers(region, state);
  update({ selected, ...(away && { stack: region.stack, plane: (region.first + region.last) >> 1 }) });
}
