// The viewer's source. Python does all the filtering.

import { chosenMap, series, state, update, viewer } from "./state.js";
import { remembering, request } from "./viewer/sources.js";

const extras = new WeakMap(); // the map and the widths that came with an image

const version = () => ({ stack: state.stack, edits: state.edits, selected: state.selected, map: chosenMap()?.key ?? null });

const tuned = remembering(async (asked) => {
  const response = await request("api/slice", asked);
  const values = new Float32Array(await response.arrayBuffer());
  const [rows, columns] = series.scenes[asked.stack].shape;
  const [before, after, map] = [0, 1, 2].map((part) => values.subarray(part * rows * columns, (part + 1) * rows * columns));
  const kind = series.maps.find(({ key }) => key === asked.map);
  extras.set(before, { map, kind, widths: JSON.parse(response.headers.get("X-Widths")) });
  return [before, after];
}, 1);

export const shownExtras = () => extras.get(viewer.shown?.images?.[0]);

export function openStack(stack) {
  const source = { version, slice: async (scan, index) => (await tuned({ ...version(), index }))[scan] };
  state.stack = stack;
  viewer.open({ ...series.scenes[stack], state: { mode: "second" } }, source, `stack${stack}`);
  update({});
}
