// The pointer on the slice. A drag is an object with `move`, and perhaps `end`.

import { addRegion, commit, preview } from "./edits.js";
import { canvas, inSlice, paneAt, pathOf, zoomBy } from "./layout.js";
import { clamp, covers, scroll, series, state, update } from "./state.js";

const ELLIPSE_POINTS = 64;
const GRIP = 10;
const WHEEL_STEP = 40; // a touchpad sends many small steps, a wheel one large one
const hitTester = new OffscreenCanvas(1, 1).getContext("2d");
let drag = null;
let wheeled = 0;

const tidy = (outline) => outline.map((point) => point.map((value) => Math.round(value * 100) / 100));
const onWipe = ({ offsetX }) => state.view === "wipe" && Math.abs(offsetX - state.wipe * canvas.clientWidth) < GRIP;

const SHAPES = {
  rectangle: ([left, top], [right, bottom]) => [[left, top], [right, top], [right, bottom], [left, bottom]],
  ellipse: (start, end) =>
    Array.from({ length: ELLIPSE_POINTS }, (_, step) =>
      [Math.cos, Math.sin].map((wave, axis) => {
        const share = (1 + wave((2 * Math.PI * step) / ELLIPSE_POINTS)) / 2;
        return start[axis] + (end[axis] - start[axis]) * share;
      }),
    ),
  freehand(start, end) {
    const points = state.draft ?? [start];
    const isFull = points.length >= series.limits.points;
    return [...(isFull ? points.filter((_, step) => step % 2) : points), end];
  },
};

function regionAt(point) {
  const isHit = (region) => covers(region, state) && hitTester.isPointInPath(pathOf(region.outline), ...point);
  return state.edits.regions.findLastIndex(isHit);
}

function startDrag(down) {
  const pane = paneAt(down.offsetX);
  const start = inSlice(down, pane);
  const shifted = (point, event) => point.map((value, axis) => value + inSlice(event, pane)[axis] - start[axis]);
  const { level, width, pan, tool } = state;
  const isMain = down.button === 0;

  if (isMain && onWipe(down)) {
    return { move: ({ offsetX }) => update({ wipe: clamp(offsetX / canvas.clientWidth, 0, 1) }) };
  }
  if (down.button === 2 || (isMain && tool === "window")) {
    return {
      move: ({ offsetX, offsetY }) =>
        update({
          level: Math.round(level + ((offsetY - down.offsetY) * width) / 400),
          width: Math.max(1, Math.round(width * 2 ** ((offsetX - down.offsetX) / 200))),
        }),
    };
  }
  if (isMain && tool in SHAPES) {
    return { move: (event) => update({ draft: tidy(SHAPES[tool](start, inSlice(event, pane))) }), end: finishDraft };
  }
  const hit = isMain ? regionAt(start) : -1;
  if (hit >= 0) {
    const { outline } = state.edits.regions[hit];
    const moved = (event) => tidy(outline.map((point) => shifted(point, event)));
    update({ selected: hit });
    return { move: (event) => preview((edits) => (edits.regions[hit].outline = moved(event))), end: commit };
  }
  return { move: (event) => update({ pan: shifted(pan, event) }) };
}

function finishDraft() {
  const { draft } = state;
  const spans = (axis) => draft.some((point) => Math.abs(point[axis] - draft[0][axis]) >= 1);
  update({ draft: null });
  if (draft?.length >= 3 && spans(0) && spans(1)) addRegion(draft);
}

function cursorFor(event) {
  if (onWipe(event)) return "ew-resize";
  if (state.tool !== "move") return "crosshair";
  return regionAt(inSlice(event)) >= 0 ? "move" : "grab";
}

canvas.onpointerdown = (event) => {
  document.activeElement.blur(); // so that a half-typed number goes to the region that it was typed for
  canvas.setPointerCapture(event.pointerId);
  drag = startDrag(event);
};

canvas.onpointermove = (event) => {
  if (drag) drag.move(event);
  else canvas.style.cursor = cursorFor(event);
  update({ pointer: inSlice(event) });
};

canvas.onpointerup = canvas.onpointercancel = () => {
  drag?.end?.();
  drag = null;
};

canvas.onpointerleave = () => update({ pointer: null });
canvas.oncontextmenu = (event) => event.preventDefault();

canvas.onwheel = (event) => {
  event.preventDefault();
  if (event.ctrlKey || event.metaKey) return zoomBy(2 ** (-clamp(event.deltaY, -30, 30) / 100), inSlice(event));
  wheeled += event.deltaY;
  if (Math.abs(wheeled) < WHEEL_STEP) return;
  scroll(-Math.sign(wheeled));
  wheeled = 0;
};
