// Turn a frame's values into pictures.

import { same, series, state } from "./state.js";

const pictures = new Map();

// What was removed is mostly noise, which the image's own window would barely show.
export const removedRange = () => Math.ceil(state.width / 8);

export function picture(kind) {
  const { frame, level, width, opacity } = state;
  const settings = [level, width, opacity];
  const known = pictures.get(kind);
  if (known?.frame === frame && same(known.settings, settings)) return known.canvas;

  const [rows, columns] = series.stacks[frame.stack].shape;
  const image = new ImageData(columns, rows);
  if (kind === "removed") {
    const removed = frame.before.map((hu, place) => hu - frame.after[place]);
    paintGrey(image.data, removed, 0, 2 * removedRange());
  } else {
    paintGrey(image.data, frame[kind], level, width);
  }
  if (frame.request.map) paintMap(image.data, frame, opacity);
  const canvas = Object.assign(known?.canvas ?? document.createElement("canvas"), { width: columns, height: rows });
  canvas.getContext("2d").putImageData(image, 0, 0);
  pictures.set(kind, { frame, settings, canvas });
  return canvas;
}

function paintGrey(pixels, values, level, width) {
  for (let place = 0; place < values.length; place++) {
    pixels[4 * place] = pixels[4 * place + 1] = pixels[4 * place + 2] = ((values[place] - level) / width + 0.5) * 255;
    pixels[4 * place + 3] = 255;
  }
}

function paintMap(pixels, { map, stack, request }, opacity) {
  const [stage, axis] = request.map;
  const [low, high] = series.stacks[stack].colour_ranges[stage][axis].map(Math.log);
  const { colours } = series.axes[axis];
  for (let place = 0; place < map.length; place++) {
    const share = Math.min(Math.max((Math.log(map[place]) - low) / (high - low), 0), 1);
    const colour = colours[Math.round(share * 255)];
    for (let part = 0; part < 3; part++) pixels[4 * place + part] += (colour[part] - pixels[4 * place + part]) * opacity;
  }
}
