// Change the edits, with undo. A drag makes many previews and one step.

import { openStack } from "./slices.js";
import { clamp, covers, lastPlane, same, series, state, update, viewer } from "./state.js";

const DEFAULT_DEPTH = 2; // slices on each side of a new region's
const past = [];
const future = [];
export let committed = state.edits;

export const neutral = () => ({ scale: series.axes.map(() => 1), cap: series.axes.map(() => null) });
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

export const cancel = () => update({ edits: committed });

export function edit(change, more) {
  preview(change, more);
  commit();
}

// Those of another tab. Undo brings this tab's back.
export function adopt(edits) {
  update({ edits, selected: selectionIn(edits) });
  commit();
}

export const undo = () => travel(past, future);
export const redo = () => travel(future, past);

function travel(from, to) {
  if (!from.length) return;
  const edits = from.pop();
  const selected = selectionIn(edits);
  to.push(committed);
  committed = edits;
  update({ edits, selected });
}

// The sliders stay with their region, or go to one that comes back.
function selectionIn({ regions }) {
  const [{ selected }, before] = [state, committed.regions];
  if (regions.length > before.length) return regions.findIndex((region, place) => !same(region, before[place]));
  if (regions.length === before.length || selected === null) return selected;
  const removed = before.findIndex((region, place) => !same(region, regions[place]));
  return regions.length ? clamp(selected - (removed <= selected ? 1 : 0), 0, regions.length - 1) : null;
}

export function addRegion(outline) {
  const selected = state.edits.regions.length;
  if (selected >= series.limits.regions) return update({ error: `There may be at most ${selected} regions.` });
  const [first, last] = [-DEFAULT_DEPTH, DEFAULT_DEPTH].map((step) => clamp(viewer.state.plane + step, 0, lastPlane()));
  edit((edits) => edits.regions.push({ stack: state.stack, first, last, outline, adjustment: neutral() }), { selected });
  viewer.update({ tool: "pan" });
}

export function deleteRegion() {
  if (state.selected !== null) edit((edits) => edits.regions.splice(state.selected, 1), { selected: null });
}

// And go to the region, if it is out of sight.
export function select(selected) {
  const region = state.edits.regions[selected];
  update({ selected });
  if (!region || covers(region)) return;
  if (region.stack !== state.stack) openStack(region.stack);
  viewer.goTo("plane", (region.first + region.last) >> 1);
}
