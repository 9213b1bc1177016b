// The header and the keys. Importing a part of the page sets it to work.

import "./editor.js";
import { canRedo, canUndo, deleteRegion, neutral, redo, undo } from "./edits.js";
import "./maps.js";
import "./regions.js";
import { downloadRecipe, isSaving, save } from "./requests.js";
import { openStack } from "./slices.js";
import { onUpdate, same, series, state, update, viewer } from "./state.js";
import { element, quit } from "./viewer/page.js";

const hasUnsavedEdits = () => !same(state.edits, state.saved ?? { everywhere: neutral(), regions: [] });

Object.assign(viewer.keys, {
  "ctrl+z": ({ shiftKey }) => (shiftKey ? redo() : undo()),
  "ctrl+y": redo,
  "ctrl+s": ({ repeat }) => repeat || save(),
  delete: deleteRegion,
  backspace: deleteRegion,
});
onbeforeunload = (event) => {
  if (hasUnsavedEdits()) event.preventDefault();
};

for (const name of ["source", "out"]) element(name).textContent = series[name];
element("description").textContent = series.description;
element("stack").append(...series.scenes.map((scene, number) => new Option(`Stack ${number + 1} (${scene.positions_mm.length})`)));
element("stack").hidden = series.scenes.length < 2;
element("stack").onchange = ({ target }) => openStack(target.selectedIndex);
element("undo").onclick = undo;
element("redo").onclick = redo;
element("recipe").onclick = downloadRecipe;
element("save").onclick = save;
element("error").onclick = () => update({ error: "" });
element("quit").onclick = () => {
  if (hasUnsavedEdits() && !confirm("Quit without saving the edits?")) return;
  onbeforeunload = null;
  quit(viewer);
};

onUpdate(() => {
  const isBusy = isSaving || state.saving !== null;
  const isSaved = !isBusy && same(state.edits, state.saved);
  const error = state.error || (viewer.state.problem ? "" : state.lost);
  Object.assign(element("status"), { textContent: isSaved ? "Saved" : "Not saved", className: isSaved ? "saved" : "" });
  Object.assign(element("error"), { textContent: error, hidden: !error });
  element("stack").selectedIndex = state.stack;
  element("undo").disabled = !canUndo();
  element("redo").disabled = !canRedo();
  // Not a <dialog>, which Esc closes whatever the page does.
  element("saving").hidden = !isBusy || Boolean(state.lost);
  element("saving").querySelector("progress").value = state.saving ?? 0;
  for (const part of document.querySelectorAll("header, main, aside")) part.inert = !element("saving").hidden;
});
openStack(state.stack);
