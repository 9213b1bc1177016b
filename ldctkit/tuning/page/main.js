// The header and the keyboard. Importing a part of the page sets it to work.

import { ZOOM_STEP } from "./controls.js";
import "./editor.js";
import { canRedo, canUndo, deleteRegion, neutral, redo, undo } from "./edits.js";
import "./gestures.js";
import { zoomBy } from "./layout.js";
import { downloadRecipe, quit, save } from "./requests.js";
import { element, onUpdate, same, scroll, series, state, update } from "./state.js";
import "./viewer.js";

const VIEWS = { 1: "before", 2: "after", 3: "wipe", 4: "pair", 5: "removed" };
const TOOLS = { v: "move", escape: "move", w: "window", e: "ellipse", r: "rectangle", f: "freehand" };
const COMMANDS = { z: ({ shiftKey }) => (shiftKey ? redo() : undo()), y: redo, s: save };
const KEYS = {
  arrowup: () => scroll(1),
  arrowdown: () => scroll(-1),
  pageup: () => scroll(10),
  pagedown: () => scroll(-10),
  "+": () => zoomBy(ZOOM_STEP),
  "=": () => zoomBy(ZOOM_STEP),
  "-": () => zoomBy(1 / ZOOM_STEP),
  0: () => zoomBy(0),
  " ": () => update({ peeking: true }),
  delete: deleteRegion,
  backspace: deleteRegion,
};

const hasUnsavedEdits = () => !same(state.edits, state.saved ?? { everywhere: neutral(), regions: [] });

function actionFor(event) {
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey) return COMMANDS[key];
  if (event.altKey || event.target.matches("input[type=number], select")) return null;
  if (key === " " && event.target.matches("button:focus-visible")) return null;
  if (key in VIEWS) return () => update({ view: VIEWS[key] });
  if (key in TOOLS) return () => update({ tool: TOOLS[key] });
  return KEYS[key];
}

onkeydown = (event) => {
  const action = !element("saving").open && actionFor(event);
  if (!action) return;
  event.preventDefault();
  if (event.target.type === "number") event.target.blur(); // which takes in what was typed
  action(event);
};
onkeyup = onblur = () => update({ peeking: false });
onclick = ({ detail, target }) => detail && target.closest("button")?.blur(); // or Space would press it again
onbeforeunload = (event) => {
  if (hasUnsavedEdits()) event.preventDefault();
};

element("description").textContent = series.description;
element("undo").onclick = undo;
element("redo").onclick = redo;
element("recipe").onclick = downloadRecipe;
element("save").onclick = save;
element("error").onclick = () => update({ error: "" });
element("quit").onclick = async () => {
  if ((hasUnsavedEdits() && !confirm("Quit without saving the edits?")) || !(await quit())) return;
  onbeforeunload = onkeydown = onkeyup = onblur = null;
  document.body.className = "closed";
  for (const part of document.body.children) part.hidden = true;
  document.body.append("ldctkit tune has ended. You can close this page.");
};

onUpdate(() => {
  const isSaved = same(state.edits, state.saved);
  Object.assign(element("status"), { textContent: isSaved ? "Saved" : "Not saved", className: isSaved ? "saved" : "" });
  Object.assign(element("error"), { textContent: state.error, hidden: !state.error });
  element("undo").disabled = !canUndo();
  element("redo").disabled = !canRedo();
});
update({});
