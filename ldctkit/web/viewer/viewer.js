// The CT viewer. It shows a scene, as web/scene.py describes one, with images from a source (sources.js).
// Every change goes through `update`, and every part redraws from `state`.

import { Controls } from "./controls.js";
import { draw } from "./drawing.js";
import { listenToKeys, listenToPointer, TOOLS } from "./gestures.js";
import { differenceRange } from "./pixels.js";
import { arranged, mirrors, viewsOf } from "./views.js";

const MAX_ZOOM = 32;
const RETRY_MS = 1500;
const READ_AHEAD = 2;
const REMEMBERED = "view plane row column time mode first second level width zoom pan circle".split(" ");

const clamp = (value, min, max) => Math.min(Math.max(value, min), max);
const nearest = (values, wanted) => values.reduce((a, b) => (Math.abs(b - wanted) < Math.abs(a - wanted) ? b : a));

export class Viewer {
  scene = null;
  shown = null; // the images on the screen, and where they are from; it lags behind `state` while others load
  state = { tool: "pan", wipe: 0.5, peeking: false, pointer: null, problem: "" };

  // What a page may add to, before it opens a scene.
  tools = { ...TOOLS };
  keys = {}; // by `event.key` in lower case, or as "ctrl+s"
  overlays = []; // (pen, pane) => void
  tint = null; // {key(), paint(ImageData)}; it paints again when the key changes
  readoutAt = null; // (place in the image) => more text

  #listeners = [];
  #loading = false;
  #drawing = false;
  #direction = 1;

  // `ownsPage` takes all keys, not only those pressed in the viewer. `sideBySide` offers no other comparison.
  constructor(root, { ownsPage = false, sideBySide = false } = {}) {
    Object.assign(this, { root, ownsPage, sideBySide });
    this.controls = new Controls(this);
    this.canvas = this.controls.part("canvas");
    listenToPointer(this);
    listenToKeys(this);
    new ResizeObserver(() => this.#redraw()).observe(this.canvas);
  }

  // With a `memory` name, the slice, window and zoom outlast a reload.
  open(scene, source, memory = null) {
    Object.assign(this, { scene, source, memory, views: viewsOf(scene), shown: null, range: null });
    this.held = scene.held && new Set(scene.held);
    const [[first, second], [level, width], [rows, columns]] = [scene.pair, scene.window, scene.shape];
    const mode = first === second ? "first" : "pair";
    const start = { view: "plane", ...this.placeOf(scene.start), row: rows >> 1, column: columns >> 1, circle: null };
    const look = { mode, first, second, level, width, gain: 1, zoom: 1, pan: [0, 0], problem: "" };
    const remembered = memory && JSON.parse(sessionStorage.getItem(location.pathname + memory));
    this.controls.fill();
    this.update({ ...start, ...look, ...scene.state, ...remembered });
  }

  close(problem = "") {
    Object.assign(this, { scene: null, source: null, shown: null });
    this.update({ problem });
  }

  onUpdate(listener) {
    this.#listeners.push(listener);
  }

  update(changes = {}) {
    Object.assign(this.state, changes);
    this.controls.show();
    if (this.scene) {
      for (const listener of this.#listeners) listener();
      if (this.memory && REMEMBERED.some((name) => name in changes)) {
        const kept = Object.fromEntries(REMEMBERED.map((name) => [name, this.state[name]]));
        sessionStorage.setItem(location.pathname + this.memory, JSON.stringify(kept));
      }
      this.#load();
    }
    this.#redraw();
  }

  // Only the readout follows the pointer, so nothing is drawn again.
  point(pointer) {
    this.state.pointer = pointer;
    this.controls.showReadouts();
  }

  get view() {
    return this.views[this.state.view];
  }

  get mode() {
    return this.state.peeking && !this.sideBySide ? "first" : this.state.mode;
  }

  // Moving about.

  placeOf(index) {
    const time = this.scene.grid.findIndex((indices) => indices.includes(index));
    return { time, plane: this.scene.grid[time].indexOf(index) };
  }

  // `axis` is "time", or the name of a view. Where only some slices are held, it goes to the nearest of those.
  goTo(axis, wanted) {
    const value = nearest(this.#stops(axis), wanted);
    if (!this.held) return this.update({ [axis]: value });
    const other = axis === "time" ? "plane" : "time";
    const places = this.scene.held.map((index) => this.placeOf(index)).filter((place) => place[axis] === value);
    this.update({ [axis]: value, [other]: nearest(places.map((place) => place[other]), this.state[other]) });
  }

  scroll(steps, axis = this.state.view) {
    const stops = this.#stops(axis);
    this.#direction = Math.sign(steps);
    this.goTo(axis, stops[clamp(stops.indexOf(this.state[axis]) + steps, 0, stops.length - 1)]);
  }

  #stops(axis) {
    if (this.held) return [...new Set(this.scene.held.map((index) => this.placeOf(index)[axis]))].sort((a, b) => a - b);
    return [...Array(axis === "time" ? this.scene.grid.length : this.views[axis].count).keys()];
  }

  // The new view passes through `point` of the present one.
  turnTo(view, point = null) {
    if (view === this.state.view) return;
    this.update({ ...(point && this.#through(point)), view, zoom: 1, pan: [0, 0], circle: null, pointer: null });
  }

  #through(point) {
    const { shape, planes } = this.view;
    const [x, y] = point.map((value, axis) => clamp(Math.floor(value), 0, shape[1 - axis] - 1));
    if (!planes) return { column: x, row: y };
    return { [this.state.view === "row" ? "column" : "row"]: x, ...(planes[y] >= 0 && { plane: planes[y] }) };
  }

  // The point `around` stays where it is on the screen.
  zoomBy(factor, around = null) {
    const { zoom: before, pan } = this.state;
    const zoom = clamp(before * factor, 1, MAX_ZOOM);
    const shifted = pan.map((shift, axis) => {
      const offset = around ? around[axis] - this.view.shape[1 - axis] / 2 + shift : 0;
      return zoom === 1 ? 0 : shift + offset * (before / zoom - 1);
    });
    this.update({ zoom, pan: shifted });
  }

  // Where things lie on the screen. `matrix` takes pixels of the image to those of the canvas.

  panes(view = this.view) {
    const { shape: [rows, columns], spacing_mm: [rowMm, columnMm] } = view;
    const { clientWidth, clientHeight } = this.canvas;
    const fit = ([across, down]) => Math.min(clientWidth / across / columns / columnMm, clientHeight / down / rows / rowMm);
    const isPair = this.state.mode === "pair";
    const tiles = !isPair ? [1, 1] : fit([1, 2]) > 1.1 * fit([2, 1]) ? [1, 2] : [2, 1];
    const [width, height, perMm] = [clientWidth / tiles[0], clientHeight / tiles[1], this.state.zoom * fit(tiles)];
    const [signX, signY] = mirrors(view).map((isMirrored) => (isMirrored ? -1 : 1));
    return (isPair ? [0, 1] : [0]).map((number) => {
      const [left, top] = [number * width * (tiles[0] - 1), number * height * (tiles[1] - 1)];
      const matrix = new DOMMatrix()
        .translate(left + width / 2, top + height / 2)
        .scale(signX * perMm * columnMm, signY * perMm * rowMm)
        .translate(this.state.pan[0] - columns / 2, this.state.pan[1] - rows / 2);
      return { left, top, width, height, matrix };
    });
  }

  paneAt({ offsetX, offsetY }) {
    const panes = this.panes();
    return panes.findLast(({ left, top }) => left <= offsetX && top <= offsetY) ?? panes[0];
  }

  pointAt(event, pane = this.paneAt(event)) {
    const { x, y } = pane.matrix.inverse().transformPoint({ x: event.offsetX, y: event.offsetY });
    return [x, y];
  }

  // Loading. One request is under way at a time, always for the newest state, so that a drag builds up no queue.

  #wanted() {
    const { view, time, first, second } = this.state;
    return { view, position: this.state[view], time, scans: [first, second], version: this.source.version?.() };
  }

  get isCurrent() {
    return this.shown !== null && this.shown.key === JSON.stringify(this.#wanted());
  }

  async #load() {
    if (this.#loading || !this.scene || this.isCurrent) return;
    const [wanted, source] = [this.#wanted(), this.source];
    const index = wanted.view === "plane" ? this.scene.grid[wanted.time][wanted.position] : null;
    this.#loading = true;
    let images = null;
    let problem = "";
    try {
      if (index !== -1) images = await Promise.all([...new Set(wanted.scans)].map((scan) => this.#image(scan, index, wanted)));
    } catch (error) {
      problem = error.message;
    }
    this.#loading = false;
    if (source !== this.source) return this.#load();
    const shown = { ...wanted, key: JSON.stringify(wanted), index, images: images && [images[0], images.at(-1)] };
    this.shown = shown;
    if (problem) setTimeout(() => this.#retry(shown), RETRY_MS);
    else if (source.readsAhead && index !== null && this.isCurrent) this.#readAhead(wanted);
    this.update({ problem });
  }

  async #image(scan, index, { view, position, time }) {
    if (index !== null) return this.source.slice(scan, index);
    const layout = this.views[view];
    return arranged(layout, await this.source.cut(scan, time, view, position));
  }

  #retry(failed) {
    failed.key = "";
    this.#load();
  }

  #readAhead({ position, time, scans }) {
    for (let steps = 1; steps <= READ_AHEAD; steps++) {
      const index = this.scene.grid[time][position + steps * this.#direction];
      if (index >= 0) for (const scan of scans) this.source.slice(scan, index).catch(() => {});
    }
  }

  // The first scan minus the second. Its scale stays while scrolling, until the noise halves or doubles.
  get difference() {
    const { shown } = this;
    if (!shown.difference) {
      const [first, second] = shown.images;
      shown.difference = first.map((hu, place) => hu - second[place]);
      const [hu, scans] = [differenceRange(shown.difference, first), String(shown.scans)];
      if (this.range?.scans !== scans || Math.abs(Math.log2(hu / this.range.hu)) >= 1) this.range = { hu, scans };
    }
    return { values: shown.difference, range: Number((this.range.hu / this.state.gain).toPrecision(2)) };
  }

  #redraw() {
    if (!this.scene || !this.isCurrent) this.canvas.ariaBusy = "true";
    if (this.#drawing) return;
    this.#drawing = true;
    requestAnimationFrame(() => {
      this.#drawing = false;
      draw(this);
      this.controls.showReadouts();
      this.canvas.ariaBusy = String(!this.scene || !this.isCurrent);
    });
  }
}
