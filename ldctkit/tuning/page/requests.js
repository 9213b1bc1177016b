// Talk to Python, which does all the filtering.

import { element, onUpdate, same, sliceIndex, stack, state, update } from "./state.js";

const PROGRESS_MS = 250;
let asked = null;
let waiting = false;

async function post(name, value) {
  const response = await fetch(`api/${name}`, { method: "POST", body: JSON.stringify(value) }).catch(() => {
    throw new Error("ldctkit tune does not answer. Is it still running?");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

const report = (error) => update({ error: error.message });

function wanted() {
  const { edits, selected, axis, stage } = state;
  return { stack: state.stack, index: sliceIndex(), edits, selected, map: axis === null ? null : [stage, axis] };
}

export const isCurrent = () => same(state.frame?.request, wanted());

// One request at a time, always for the newest state, so that a drag builds up no queue.
onUpdate(async () => {
  if (waiting || same(asked, wanted())) return;
  const request = (asked = wanted());
  const { shape, slices } = stack();
  let changes;
  waiting = true;
  try {
    const response = await post("frame", request);
    const values = new Float32Array(await response.arrayBuffer());
    const size = shape[0] * shape[1];
    const [before, after, map] = [0, 1, 2].map((part) => values.subarray(part * size, (part + 1) * size));
    const widths = JSON.parse(response.headers.get("X-Widths"));
    changes = { frame: { request, stack: request.stack, ...slices[request.index], before, after, map, widths } };
  } catch (error) {
    changes = { frame: null, error: error.message };
  }
  waiting = false;
  update(changes);
});

export async function save() {
  const { edits } = state;
  const dialog = element("saving");
  const bar = dialog.querySelector("progress");
  const showProgress = async () => (bar.value = await (await fetch("api/progress")).json());
  const timer = setInterval(showProgress, PROGRESS_MS);
  bar.value = 0;
  dialog.showModal();
  await post("save", edits).then(
    () => update({ saved: edits, error: "" }),
    (error) => update({ error: `Not saved: ${error.message}` }),
  );
  clearInterval(timer);
  dialog.close();
}

export function downloadRecipe() {
  post("recipe", state.edits).then(async (response) => {
    const href = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement("a"), { href, download: "f2n.recipe" }).click();
  }, report);
}

export function quit() {
  return post("quit", null).then(() => true, report);
}
