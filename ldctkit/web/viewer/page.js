// What the served pages share.

import { request } from "./sources.js";

export const element = (id) => document.getElementById(id);

export async function quit(viewer) {
  await request("api/quit", null).catch(() => {}); // then it has ended already
  viewer.close();
  document.body.classList.add("closed");
  document.body.append("ldctkit has ended. You can close this page.");
}
