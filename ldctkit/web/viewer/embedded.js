// Start the viewers that web/embedding.py has put into this page, and the links that lead to their slices.

import { embeddedSource } from "./sources.js";
import { Viewer } from "./viewer.js";

const viewers = new Map();

for (const root of document.querySelectorAll(".ct-viewer.embedded")) {
  const { scene, frames } = JSON.parse(root.querySelector("script").textContent);
  const viewer = new Viewer(root);
  viewer.open(scene, embeddedSource(scene, frames));
  viewers.set(root.id, viewer);
}

addEventListener("click", (event) => {
  const link = event.target.closest("[data-show]");
  const viewer = viewers.get(link?.dataset.show);
  if (!viewer) return;
  event.preventDefault();
  const { time, plane } = viewer.placeOf(Number(link.dataset.index));
  viewer.turnTo("plane");
  viewer.goTo("time", time);
  viewer.goTo("plane", plane);
  viewer.root.scrollIntoView({ block: "nearest" });
  viewer.canvas.focus({ preventScroll: true });
});
