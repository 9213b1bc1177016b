// From HU to grey, and figures of an image.

const ROUND_RANGES = [1, 10, 100, 1000, 10000].flatMap((power) => [1, 1.5, 2, 3, 5, 7].map((step) => step * power));

export function greyImage(values, [rows, columns], level, width) {
  const image = new ImageData(columns, rows);
  const { data } = image;
  const [gain, offset] = [255 / width, 255 * (0.5 - level / width)];
  for (let place = 0, byte = 0; place < values.length; place++, byte += 4) {
    data[byte] = data[byte + 1] = data[byte + 2] = values[place] * gain + offset; // it clamps, and NaN is black
    data[byte + 3] = 255;
  }
  return image;
}

// Three times the difference's own noise in tissue, rounded up. web/pictures.py does the same.
export function differenceRange(difference, hu) {
  const sizes = [];
  for (let place = 0; place < hu.length; place += 7) {
    if (hu[place] > -500 && !Number.isNaN(difference[place])) sizes.push(Math.abs(difference[place]));
  }
  const noise = 1.4826 * (Float32Array.from(sizes).sort()[sizes.length >> 1] ?? 0);
  return ROUND_RANGES.find((range) => range >= 3 * noise) ?? ROUND_RANGES.at(-1);
}

// Of the pixels whose centres lie in the circle, without padding.
export function circleStatistics(values, { shape: [rows, columns], spacing_mm }, { x, y, radius_mm }) {
  const inside = [];
  const reach = radius_mm / spacing_mm[0];
  for (let row = Math.max(0, Math.floor(y - reach)); row < Math.min(rows, y + reach); row++) {
    for (let column = 0; column < columns; column++) {
      const [across, down] = [(column + 0.5 - x) * spacing_mm[1], (row + 0.5 - y) * spacing_mm[0]];
      const value = values[row * columns + column];
      if (across ** 2 + down ** 2 <= radius_mm ** 2 && !Number.isNaN(value)) inside.push(value);
    }
  }
  const mean = inside.reduce((sum, value) => sum + value, 0) / inside.length;
  const sd = Math.sqrt(inside.reduce((sum, value) => sum + (value - mean) ** 2, 0) / (inside.length - 1));
  return { mean, sd, count: inside.length };
}
