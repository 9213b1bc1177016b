// All that the page shows. Every change goes through `update`, and every part redraws from here.

export const series = await (await fetch("api/session")).json();

export const state = {
  stack: 0,
  plane: series.stacks[0].planes >> 1,
  time: 0,
  edits: series.edits,
  saved: series.saved,
  selected: null, // a region's number; null is the whole series
  draft: null, // the outline that is being drawn
  frame: null, // the images last received
  view: "after",
  peeking: false,
  wipe: 0.5,
  tool: "move",
  level: 40,
  width: 400,
  axis: null,
  stage: 0,
  opacity: 0.55,
  zoom: 1,
  pan: [0, 0], // in pixels of the slice
  pointer: null,
  error: "",
};

const listeners = [];

export function onUpdate(listener) {
  listeners.push(listener);
}

export function update(changes) {
  Object.assign(state, changes);
  for (const listener of listeners) listener();
}

export const element = (id) => document.getElementById(id);
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const same = (first, second) => JSON.stringify(first) === JSON.stringify(second);
export const rounded = (value) => String(Number(value.toPrecision(value < 1 ? 2 : 3)));
export const stack = () => series.stacks[state.stack];
export const selectedRegion = () => state.edits.regions[state.selected] ?? null;
export const covers = (region, { stack, plane }) => region.stack === stack && region.first <= plane && plane <= region.last;

// A plane may lack the later time points.
export const sliceIndex = () => stack().slices.findLastIndex(({ plane, time }) => plane === state.plane && time <= state.time);

export function scroll(planes) {
  update({ plane: clamp(state.plane + planes, 0, stack().planes - 1) });
}
