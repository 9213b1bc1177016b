// Keep the edits in step with the server's, which all tabs share, and save them.

import { adopt, commit, committed } from "./edits.js";
import { onUpdate, same, series, state, update } from "./state.js";
import { request } from "./viewer/sources.js";

const [POLL_MS, SAVING_POLL_MS] = [1000, 250];
let { revision, edits: onServer } = series;
let sent = onServer;
let turn = Promise.resolve();
export let isSaving = false; // from this tab

const report = (error) => update({ error: error.message });
const synchronise = () => (turn = turn.then(exchange));

async function exchange() {
  const change = same(committed, onServer) ? undefined : { revision, edits: committed };
  let answer;
  try {
    answer = await (await request("api/edits", change)).json();
  } catch (error) {
    return update({ lost: error.message });
  }
  if (answer.revision !== revision) {
    ({ revision, edits: onServer } = answer);
    if (!answer.accepted) adopt(answer.edits);
    if (answer.accepted === false) update({ error: "Another tab had changed the edits. Undo brings yours back." });
  }
  const news = { saved: answer.saved, saving: answer.saving, lost: "" };
  if (Object.keys(news).some((name) => !same(news[name], state[name]))) update(news);
}

async function poll() {
  if (!document.body.classList.contains("closed")) await synchronise();
  setTimeout(poll, isSaving || state.saving !== null ? SAVING_POLL_MS : POLL_MS);
}

onUpdate(() => {
  if (sent === committed) return;
  sent = committed;
  synchronise();
});
addEventListener("focus", synchronise);
document.addEventListener("visibilitychange", synchronise);
setTimeout(poll, POLL_MS);

export async function save() {
  if (isSaving) return;
  commit();
  const { edits } = state;
  isSaving = true;
  update({ error: "" });
  await request("api/save", edits).catch((error) => update({ error: `Not saved: ${error.message}` }));
  await synchronise();
  isSaving = false;
  update({});
}

export function downloadRecipe() {
  request("api/recipe", state.edits).then(async (response) => {
    const href = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement("a"), { href, download: "f2n.recipe" }).click();
  }, report);
}
