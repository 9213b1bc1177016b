// What the page holds beside the viewer's own state. Every change goes through `update`.

import { element } from "./viewer/page.js";
import { request } from "./viewer/sources.js";
import { Viewer } from "./viewer/viewer.js";

export const series = await (await request("api/session")).json();
export const viewer = new Viewer(element("viewer"), { ownsPage: true });

const MEMORY = `${location.pathname}tune`;
const remembered = JSON.parse(sessionStorage.getItem(MEMORY));

export const state = {
  stack: 0,
  axis: null, // of the map that is shown
  stage: "1",
  selected: null, // a region's number; null is the whole series
  ...remembered,
  edits: series.edits,
  saved: series.saved,
  saving: series.saving,
  draft: null, // the outline that is being drawn
  opacity: 0.55,
  error: "",
  lost: "", // why the server is out of reach
};
if (!state.edits.regions[state.selected]) state.selected = null;

export function update(changes) {
  const { stack, axis, stage, selected } = Object.assign(state, changes);
  sessionStorage.setItem(MEMORY, JSON.stringify({ stack, axis, stage, selected }));
  viewer.update();
}

export const onUpdate = (listener) => viewer.onUpdate(listener);
export const clamp = (value, min, max) => Math.min(Math.max(value, min), max);
export const same = (first, second) => JSON.stringify(first) === JSON.stringify(second);
export const rounded = (value) => String(Number(value.toPrecision(value < 1 ? 2 : 3)));
export const selectedRegion = () => state.edits.regions[state.selected] ?? null;
export const lastPlane = () => viewer.view.count - 1;
export const covers = ({ stack, first, last }, plane = viewer.state.plane) => stack === state.stack && first <= plane && plane <= last;
export const chosenMap = () => series.maps.find(({ axis, stage }) => axis === state.axis && [null, state.stage].includes(stage));
