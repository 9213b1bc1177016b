// Open the chosen series in the viewer.

import { element, quit } from "./viewer/page.js";
import { request, servedSource } from "./viewer/sources.js";
import { Viewer } from "./viewer/viewer.js";

const viewer = new Viewer(element("viewer"), { ownsPage: true });
const chooser = element("scene");

async function open() {
  const number = (sessionStorage.scene = chooser.selectedIndex);
  try {
    const scene = await (await request(`api/scenes/${number}`)).json();
    if (number === chooser.selectedIndex) viewer.open(scene, servedSource(`api/scenes/${number}`), `scene${number}`);
  } catch (error) {
    viewer.close(error.message);
  }
}

const titles = await (await request("api/scenes")).json();
chooser.append(...titles.map((title) => new Option(title)));
chooser.selectedIndex = Math.min(sessionStorage.scene ?? 0, titles.length - 1);
chooser.hidden = titles.length === 1;
chooser.onchange = open;
element("title").textContent = titles.length === 1 ? titles[0] : "";
element("quit").onclick = () => quit(viewer);
open();
