// Draw the slice, its regions and its captions.

import { picture, removedRange } from "./images.js";
import { canvas, panes, pathOf } from "./layout.js";
import { isCurrent } from "./requests.js";
import { covers, element, onUpdate, rounded, series, stack, state } from "./state.js";

const REGION_COLOUR = getComputedStyle(canvas).getPropertyValue("--region");
const MARGIN = 16;
const pen = canvas.getContext("2d");
let scheduled = false;

function schedule() {
  if (!isCurrent()) canvas.ariaBusy = "true";
  if (!scheduled) requestAnimationFrame(draw);
  scheduled = true;
}

onUpdate(schedule);
new ResizeObserver(schedule).observe(canvas);

function draw() {
  scheduled = false;
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  if (state.frame?.stack !== state.stack) return;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "13px system-ui, sans-serif";
  pen.textBaseline = "middle";
  pen.lineJoin = "round";
  const view = state.peeking ? "before" : state.view;
  for (const [number, pane] of panes().entries()) {
    const kind = { pair: ["before", "after"][number], wipe: "after" }[view] ?? view;
    clipped(pane.left, pane.width, () => {
      drawSlice(pane, kind);
      if (view === "wipe") drawWipe(pane);
      drawRegions(pane);
      drawCaptions(pane, kind);
    });
  }
  element("readout").value = readout();
  canvas.ariaBusy = String(!isCurrent());
}

function clipped(left, width, paint) {
  pen.save();
  pen.beginPath();
  pen.rect(left, 0, width, canvas.clientHeight);
  pen.clip();
  paint();
  pen.restore();
}

function drawSlice({ matrix: { a, d, e, f } }, kind) {
  const image = picture(kind);
  pen.imageSmoothingEnabled = a < 4; // close up, pixels are shown as they are
  pen.drawImage(image, e, f, image.width * a, image.height * d);
}

function drawWipe(pane) {
  const x = Math.round(state.wipe * pane.width);
  clipped(0, x, () => drawSlice(pane, "before"));
  pen.fillStyle = "#fff";
  pen.fillRect(x - 0.5, 0, 1, pane.height);
  pen.beginPath();
  pen.roundRect(x - 4, pane.height / 2 - 18, 8, 36, 4);
  pen.fill();
  caption("Before", MARGIN, MARGIN, "left");
}

function drawRegions({ matrix }) {
  for (const [number, region] of state.edits.regions.entries()) {
    if (!covers(region, state.frame)) continue;
    stroke(pathOf(region.outline, matrix), number === state.selected);
    const [x, y] = region.outline.reduce((top, point) => (point[1] < top[1] ? point : top));
    const place = matrix.transformPoint({ x, y });
    caption(number + 1, place.x, place.y - 10, "center", REGION_COLOUR);
  }
  if (state.draft) stroke(pathOf(state.draft, matrix), true);
}

function stroke(path, isSelected) {
  pen.setLineDash(isSelected ? [] : [5, 5]);
  for (const [strokeStyle, lineWidth] of [["#0008", 3.5], [REGION_COLOUR, 1.5]]) {
    Object.assign(pen, { strokeStyle, lineWidth }).stroke(path);
  }
  pen.setLineDash([]);
}

function drawCaptions({ left, width, height }, kind) {
  const name = { before: "Before", after: "After", removed: `Removed, ±${removedRange()} HU` }[kind];
  const [across, down] = stack().sides;
  caption(name, left + width - MARGIN, MARGIN, "right");
  caption(across[0], left + MARGIN, height / 2);
  caption(across[1], left + width - MARGIN, height / 2);
  caption(down[0], left + width / 2, MARGIN);
  caption(down[1], left + width / 2, height - MARGIN);
}

function caption(text, x, y, textAlign = "center", fillStyle = "#d5dde8") {
  Object.assign(pen, { textAlign, fillStyle, strokeStyle: "#000b", lineWidth: 3 });
  pen.strokeText(text, x, y);
  pen.fillText(text, x, y);
}

function readout() {
  const [column, row] = (state.pointer ?? [-1, -1]).map(Math.floor);
  const [rows, columns] = stack().shape;
  if (column < 0 || row < 0 || column >= columns || row >= rows) return "";
  const { before, after, map, request } = state.frame;
  const place = row * columns + column;
  const axis = series.axes[request.map?.[1]];
  const width = axis ? `    σ${axis.name} ${rounded(map[place])} ${axis.unit}` : "";
  return `${column}, ${row}    ${Math.round(before[place])} → ${Math.round(after[place])} HU${width}`;
}
