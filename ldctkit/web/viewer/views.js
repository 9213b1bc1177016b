// The three ways to look at a stack: its own planes, or a cut through one "row" or one "column" of each.
// A view has a `shape`, `spacing_mm` and `sides` as an image has, and `count` images to scroll through.

const NAMES = { R: "Sagittal", L: "Sagittal", A: "Coronal", P: "Coronal", F: "Axial", H: "Axial" };
const MAX_ROWS = 4096;
const MAX_STEP_OVER_THICKNESS = 1.3; // as in core/geometry.py: past it, a slice is missing

export function viewsOf(scene) {
  const { shape, spacing_mm, sides, positions_mm } = scene;
  const plane = { name: NAMES[sides[2][0]], shape, spacing_mm, sides, count: positions_mm.length };
  if (!scene.reformats) return { plane };
  const { planes, step_mm } = planesAlongZ(scene);
  const cut = (axis) => ({
    name: NAMES[sides[1 - axis][0]],
    shape: [planes.length, shape[1 - axis]],
    spacing_mm: [step_mm, spacing_mm[1 - axis]],
    sides: [sides[axis], sides[2]],
    count: shape[axis],
    planes,
    shifts: scene.reformats.shifts.map((shift) => shift[axis]),
  });
  return { plane, row: cut(0), column: cut(1) };
}

// Even steps along z, each with the nearest plane, or -1 in a gap. Nothing is interpolated, so all HU are real ones.
function planesAlongZ({ positions_mm: positions, reformats: { thickness_mm } }) {
  const steps = positions.slice(1).map((position, plane) => position - positions[plane]);
  const length = positions.at(-1) - positions[0];
  const isEven = Math.max(...steps) < 1.05 * Math.min(...steps);
  const wanted = isEven ? steps.length : Math.round((4 * length) / Math.min(...steps));
  const step_mm = length / Math.min(wanted, MAX_ROWS);
  const planes = [];
  for (let row = 0, plane = 0; row <= Math.min(wanted, MAX_ROWS); row++) {
    const distance = (other) => Math.abs(positions[other] - positions[0] - row * step_mm);
    while (distance(plane + 1) < distance(plane)) plane++;
    planes.push(distance(plane) <= (MAX_STEP_OVER_THICKNESS * thickness_mm[plane]) / 2 + step_mm / 2 ? plane : -1);
  }
  return { planes, step_mm };
}

// From a source's cut, which has one line for each plane, to the view's image.
export function arranged({ shape: [rows, columns], planes, shifts }, lines) {
  const values = new Float32Array(rows * columns).fill(NaN);
  for (const [row, plane] of planes.entries()) {
    if (plane < 0 || Math.abs(shifts[plane]) >= columns) continue;
    const [skipped, shift] = [Math.max(-shifts[plane], 0), Math.max(shifts[plane], 0)];
    values.set(lines.subarray(plane * columns + skipped, (plane + 1) * columns - shift), row * columns + shift);
  }
  return values;
}

// As radiologists expect it: the patient's right or front on the left, and the front or head at the top.
export const mirrors = ({ sides }) => [["LR", "PA"].includes(sides[0]), ["PA", "FH"].includes(sides[1])];
