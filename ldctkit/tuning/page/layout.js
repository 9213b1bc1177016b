// Where the slice lies on the screen.

import { clamp, element, stack, state, update } from "./state.js";

const MOST_ZOOM = 32;
export const canvas = element("viewer");

// One pane, or two side by side. `matrix` takes pixels of the slice to those of the canvas.
export function panes() {
  const count = state.view === "pair" ? 2 : 1;
  const [width, height] = [canvas.clientWidth / count, canvas.clientHeight];
  const { shape: [rows, columns], spacing_mm: [rowMm, columnMm] } = stack();
  const perMm = state.zoom * Math.min(width / (columns * columnMm), height / (rows * rowMm));
  return Array.from({ length: count }, (_, number) => ({
    left: number * width,
    width,
    height,
    matrix: new DOMMatrix()
      .translate((number + 0.5) * width, height / 2)
      .scale(perMm * columnMm, perMm * rowMm)
      .translate(state.pan[0] - columns / 2, state.pan[1] - rows / 2),
  }));
}

export const paneAt = (x) => panes().findLast(({ left }) => left <= x) ?? panes()[0];

export function inSlice({ offsetX, offsetY }, pane = paneAt(offsetX)) {
  const { x, y } = pane.matrix.inverse().transformPoint({ x: offsetX, y: offsetY });
  return [x, y];
}

// The pixel `around` stays where it is on the screen.
export function zoomBy(factor, around = null) {
  const zoom = clamp(state.zoom * factor, 1, MOST_ZOOM);
  const centre = stack().shape.toReversed().map((side) => side / 2);
  const pan = state.pan.map((shift, axis) => {
    const offset = around ? around[axis] - centre[axis] + shift : 0;
    return zoom === 1 ? 0 : shift + offset * (state.zoom / zoom - 1);
  });
  update({ zoom, pan });
}

export function pathOf(outline, matrix = new DOMMatrix()) {
  const path = new Path2D();
  for (const [column, row] of outline) {
    const { x, y } = matrix.transformPoint({ x: column, y: row });
    path.lineTo(x, y);
  }
  path.closePath();
  return path;
}
