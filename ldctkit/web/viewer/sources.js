// Where images come from. A source gives HU as a Float32Array, with NaN for padding:
//   slice(scan, index)             one image of the stack
//   cut(scan, time, kind, line)    one "row" or "column" of each plane; only if the scene has `reformats`
// web/frames.py and web/embedding.py write what is read here.

const NO_VALUE = -32768;
const KEPT_SLICES = 96;

// With a body, which may be null, it is a POST.
export async function request(address, body) {
  const options = body === undefined ? {} : { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(address, options).catch(() => {
    throw new Error("ldctkit does not answer. Is it still running?");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export function servedSource(address) {
  async function frame(...path) {
    const buffer = await (await request([address, ...path].join("/"))).arrayBuffer();
    return inHu(new Int16Array(buffer, 4), new DataView(buffer).getFloat32(0, true));
  }
  return { slice: remembering(frame, KEPT_SLICES), cut: remembering(frame, 4), readsAhead: true };
}

export function embeddedSource(scene, frames) {
  const [rows, columns] = scene.shape;

  const slice = remembering(async (scan, index) => {
    const packed = Uint8Array.from(atob(frames[index][scan]), (letter) => letter.charCodeAt(0));
    const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
    const buffer = await new Response(stream).arrayBuffer();
    const bytes = new Uint8Array(buffer, 4);
    const counts = new Int16Array(rows * columns);
    for (let place = 0; place < counts.length; place++) {
      const zigzag = bytes[place] | (bytes[counts.length + place] << 8);
      counts[place] = (place % columns ? counts[place - 1] : 0) + ((zigzag >> 1) ^ -(zigzag & 1));
    }
    return inHu(counts, new DataView(buffer).getFloat32(0, true));
  }, scene.reformats ? Infinity : KEPT_SLICES);

  async function cut(scan, time, kind, line) {
    const [length, lines, along, across] = kind === "row" ? [columns, rows, 1, columns] : [rows, columns, columns, 1];
    const values = new Float32Array(scene.grid[time].length * length).fill(NaN);
    for (const [plane, index] of scene.grid[time].entries()) {
      const own = line - scene.reformats.shifts[plane][kind === "row" ? 1 : 0];
      if (index < 0 || own < 0 || own >= lines) continue;
      const image = await slice(scan, index);
      for (let step = 0; step < length; step++) values[plane * length + step] = image[own * across + step * along];
    }
    return values;
  }
  return { slice, cut };
}

function inHu(counts, stepHu) {
  const hu = new Float32Array(counts.length);
  for (let place = 0; place < hu.length; place++) hu[place] = counts[place] === NO_VALUE ? NaN : counts[place] * stepHu;
  return hu;
}

// Keeps the last answers, and forgets those that failed.
export function remembering(load, count) {
  const known = new Map();
  return (...question) => {
    const key = JSON.stringify(question);
    const answer = known.get(key) ?? load(...question);
    known.delete(key);
    known.set(key, answer);
    answer.catch(() => known.delete(key));
    if (known.size > count) known.delete(known.keys().next().value);
    return answer;
  };
}
