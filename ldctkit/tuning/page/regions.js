// Draw, choose and move regions on the slice.

import { addRegion, cancel, commit, preview } from "./edits.js";
import { covers, series, state, update, viewer } from "./state.js";
import { caption, MARK_COLOUR, stroke } from "./viewer/drawing.js";
import { startPan, TOOLS } from "./viewer/gestures.js";

const ELLIPSE_POINTS = 64;
const hitTester = Object.assign(new OffscreenCanvas(1, 1).getContext("2d"), { lineWidth: 12 });

const tidy = (outline) => outline.map((point) => point.map((value) => Math.round(value * 100) / 100));

function pathOf(outline, matrix) {
  const path = new Path2D();
  for (const [column, row] of outline) {
    const { x, y } = matrix.transformPoint({ x: column, y: row });
    path.lineTo(x, y);
  }
  path.closePath();
  return path;
}

// `test` is "isPointInPath" or "isPointInStroke".
function regionAt(event, test) {
  const { matrix } = viewer.paneAt(event);
  const isHit = (region) => covers(region) && hitTester[test](pathOf(region.outline, matrix), event.offsetX, event.offsetY);
  return state.edits.regions.findLastIndex(isHit);
}

// A region moves by its outline. Inside it, a drag pans and a click chooses it.
function startMove(_, down) {
  const held = regionAt(down, "isPointInStroke");
  if (held < 0) {
    const under = regionAt(down, "isPointInPath");
    return { ...startPan(viewer, down), end: (hasMoved) => !hasMoved && under >= 0 && update({ selected: under }) };
  }
  const [{ outline }, pane] = [state.edits.regions[held], viewer.paneAt(down)];
  const start = viewer.pointAt(down, pane);
  function move(event) {
    const shift = viewer.pointAt(event, pane).map((value, axis) => value - start[axis]);
    preview((edits) => (edits.regions[held].outline = tidy(outline.map(([x, y]) => [x + shift[0], y + shift[1]]))));
  }
  update({ selected: held });
  return { move, end: commit, cancel };
}

const drawing = (shape) => (_, down) => {
  const pane = viewer.paneAt(down);
  const move = (event) => update({ draft: tidy(shape(viewer.pointAt(down, pane), viewer.pointAt(event, pane))) });
  return { move, end: finishDraft, cancel: () => update({ draft: null }) };
};

function finishDraft() {
  const { draft } = state;
  const spans = (axis) => draft.some((point) => Math.abs(point[axis] - draft[0][axis]) >= 1);
  update({ draft: null });
  if (draft?.length >= 3 && spans(0) && spans(1)) addRegion(draft);
}

function rectangle([left, top], [right, bottom]) {
  return [[left, top], [right, top], [right, bottom], [left, bottom]];
}

function ellipse(start, end) {
  return Array.from({ length: ELLIPSE_POINTS }, (_, step) =>
    [Math.cos, Math.sin].map((wave, axis) => {
      const share = (1 + wave((2 * Math.PI * step) / ELLIPSE_POINTS)) / 2;
      return start[axis] + (end[axis] - start[axis]) * share;
    }),
  );
}

function freehand(start, end) {
  const points = state.draft ?? [start];
  const isFull = points.length >= series.limits.points;
  return [...(isFull ? points.filter((_, step) => step % 2) : points), end];
}

const cursor = (event) => (regionAt(event, "isPointInStroke") >= 0 ? "move" : "grab");
Object.assign(viewer.tools, {
  pan: { ...TOOLS.pan, label: "Pan, or move a region by its outline", start: startMove, cursor },
  ellipse: { label: "Ellipse", key: "e", icon: "M1.5 8a6.5 4.5 0 0 0 13 0a6.5 4.5 0 0 0-13 0", start: drawing(ellipse) },
  rectangle: { label: "Rectangle", key: "r", icon: "M2 3h12v10H2z", start: drawing(rectangle) },
  freehand: { label: "Freehand", key: "f", icon: "M3 5c2-5 5 0 8-2s4 3 2 5 1 6-3 6-2-3-6-3-2-4-1-6z", start: drawing(freehand) },
});

viewer.overlays.push((pen, { matrix }) => {
  for (const [number, region] of state.edits.regions.entries()) {
    if (!covers(region, viewer.shown.position)) continue;
    stroke(pen, pathOf(region.outline, matrix), MARK_COLOUR, number !== state.selected);
    const corners = region.outline.map(([x, y]) => matrix.transformPoint({ x, y }));
    const top = corners.reduce((highest, corner) => (corner.y < highest.y ? corner : highest));
    caption(pen, number + 1, top.x, top.y - 10, { colour: MARK_COLOUR });
  }
  if (state.draft) stroke(pen, pathOf(state.draft, matrix), MARK_COLOUR);
});
