// Draw the images, their marks and their captions.

import { greyImage } from "./pixels.js";
import { mirrors } from "./views.js";

const MARGIN = 14;
export const [MARK_COLOUR, CIRCLE_COLOUR] = ["#ffc857", "#5cc8ff"];
const pictures = new WeakMap(); // by the values that they show

export function draw(viewer) {
  const { canvas, shown, mode } = viewer;
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const pen = canvas.getContext("2d", { alpha: false });
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  Object.assign(pen, { font: "13px system-ui, sans-serif", textBaseline: "middle", lineJoin: "round", fillStyle: "#000" });
  pen.fillRect(0, 0, canvas.clientWidth + 1, canvas.clientHeight + 1);
  if (!viewer.scene || viewer.state.problem) return;
  if (shown?.view !== viewer.state.view || !shown.images) {
    const text = shown?.view === viewer.state.view ? "This slice has no image at this time point" : "Reading…";
    return caption(pen, text, canvas.clientWidth / 2, canvas.clientHeight / 2);
  }
  for (const [number, pane] of viewer.panes().entries()) {
    const part = { pair: number, first: 0, second: 1, wipe: 1 }[mode] ?? "difference";
    clipped(pen, pane, () => {
      drawImage(pen, viewer, pane, part);
      if (mode === "wipe") drawWipe(pen, viewer, pane);
      drawCircles(pen, viewer, pane);
      for (const overlay of viewer.overlays) overlay(pen, pane);
      drawCaptions(pen, viewer, pane, part);
      if (number) drawDivider(pen, pane);
    });
  }
}

function clipped(pen, { left, top, width, height }, paint) {
  pen.save();
  pen.beginPath();
  pen.rect(left, top, width, height);
  pen.clip();
  paint();
  pen.restore();
}

function drawImage(pen, viewer, { matrix }, part) {
  const { values, range } = part === "difference" ? viewer.difference : { values: viewer.shown.images[part] };
  const [level, width] = range ? [0, 2 * range] : [viewer.state.level, viewer.state.width];
  const key = JSON.stringify([level, width, viewer.tint?.key()]);
  if (pictures.get(values)?.key !== key) {
    const image = greyImage(values, viewer.view.shape, level, width);
    viewer.tint?.paint(image);
    const picture = new OffscreenCanvas(image.width, image.height);
    picture.getContext("2d").putImageData(image, 0, 0);
    pictures.set(values, { key, picture });
  }
  const { a, d, e, f } = matrix;
  pen.save();
  pen.transform(a, 0, 0, d, e, f);
  pen.imageSmoothingEnabled = Math.min(Math.abs(a), Math.abs(d)) < 4; // close up, pixels are shown as they are
  pen.drawImage(pictures.get(values).picture, 0, 0);
  pen.restore();
}

function drawDivider(pen, { left, top, width, height }) {
  pen.fillStyle = "#000";
  pen.fillRect(left, top, left ? 2 : width, left ? height : 2);
}

function drawWipe(pen, viewer, pane) {
  const x = Math.round(viewer.state.wipe * pane.width);
  clipped(pen, { ...pane, width: x }, () => drawImage(pen, viewer, pane, 0));
  pen.fillStyle = "#fff";
  pen.fillRect(x - 0.5, 0, 1, pane.height);
  pen.beginPath();
  pen.roundRect(x - 4, pane.height / 2 - 18, 8, 36, 4);
  pen.fill();
  caption(pen, viewer.scene.labels[viewer.shown.scans[0]], MARGIN, MARGIN, { align: "left", room: pane.width / 2 - 30 });
}

function drawCircles(pen, { scene, shown, state, view }, { matrix }) {
  function ellipse(x, y, across, down, colour) {
    const [path, centre] = [new Path2D(), matrix.transformPoint({ x, y })];
    path.ellipse(centre.x, centre.y, Math.abs(across * matrix.a), Math.abs(down * matrix.d), 0, 0, 2 * Math.PI);
    stroke(pen, path, colour);
    return [centre.x, centre.y - Math.abs(down * matrix.d) - 10];
  }
  for (const { label, x, y, radius, indices } of shown.index === null ? [] : scene.circles) {
    if (indices && !indices.includes(shown.index)) continue;
    caption(pen, label, ...ellipse(x + 0.5, y + 0.5, radius, radius, MARK_COLOUR), { colour: MARK_COLOUR });
  }
  if (!state.circle) return;
  const { x, y, radius_mm } = state.circle;
  ellipse(x, y, radius_mm / view.spacing_mm[1], radius_mm / view.spacing_mm[0], CIRCLE_COLOUR);
}

function drawCaptions(pen, viewer, { left, top, width, height }, part) {
  const labels = viewer.shown.scans.map((scan) => viewer.scene.labels[scan]);
  const name = labels[part] ?? `${labels.join(" − ")}, ±${viewer.difference.range} HU`;
  const isMirrored = mirrors(viewer.view);
  const [across, down] = [0, 1].map((axis) => [...viewer.view.sides[axis]][isMirrored[axis] ? "reverse" : "slice"]());
  const isCrowded = pen.measureText(name).width > width / 2 - 30;
  caption(pen, name, left + width - MARGIN, top + MARGIN * (isCrowded ? 2.3 : 1), { align: "right", room: width - 30 });
  if (!viewer.scene.sides_known) return;
  caption(pen, across[0], left + MARGIN, top + height / 2);
  caption(pen, across[1], left + width - MARGIN, top + height / 2);
  caption(pen, down[0], left + width / 2, top + MARGIN);
  caption(pen, down[1], left + width / 2, top + height - MARGIN);
}

export function stroke(pen, path, colour, isDashed = false) {
  pen.setLineDash(isDashed ? [5, 5] : []);
  for (const [strokeStyle, lineWidth] of [["#0008", 3.5], [colour, 1.5]]) {
    Object.assign(pen, { strokeStyle, lineWidth }).stroke(path);
  }
  pen.setLineDash([]);
}

export function caption(pen, text, x, y, { align = "center", colour = "#d5dde8", room } = {}) {
  Object.assign(pen, { textAlign: align, fillStyle: colour, strokeStyle: "#000b", lineWidth: 3 });
  pen.strokeText(text, x, y, room);
  pen.fillText(text, x, y, room);
}
