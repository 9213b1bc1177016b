// The bars above and below the image, and the figures on it.

import { MODES, ZOOM_STEP } from "./gestures.js";
import { circleStatistics } from "./pixels.js";

const PRESETS = { Soft: [40, 400], Liver: [60, 160], Lung: [-600, 1500], Bone: [400, 1800], Brain: [40, 80] };
const icon = (path) => `<svg viewBox="0 0 16 16" aria-hidden="true"><path d="${path}"/></svg>`;
const MARKUP = `
  <div class="bar">
    <div class="part" data-part="choosers">
      <label>A <select data-part="first" aria-label="Scan A"></select></label>
      <label>B <select data-part="second" aria-label="Scan B"></select></label>
    </div>
    <div class="group" data-part="modes" role="group" aria-label="Comparison"></div>
    <div class="group" data-part="views" role="group" aria-label="Plane"></div>
    <div class="group" data-part="tools" role="group" aria-label="Tool"></div>
    <div class="group" role="group" aria-label="Zoom">
      <button data-part="out" aria-label="Zoom out" title="Zoom out (−)">−</button>
      <button data-part="fit" title="Fit (0)">Fit</button>
      <button data-part="in" aria-label="Zoom in" title="Zoom in (+, or Ctrl and the wheel)">+</button>
      <button data-part="full" aria-label="Full screen" title="Full screen">${icon("M2 6V2h4M10 2h4v4M14 10v4h-4M6 14H2v-4")}</button>
    </div>
  </div>
  <div class="stage">
    <canvas class="image" data-part="canvas" tabindex="0" aria-label="The slice" aria-busy="true"></canvas>
    <div class="readouts"><output data-part="circle"></output><output data-part="readout"></output></div>
    <p data-part="problem" role="alert" hidden></p>
  </div>
  <div>
    <div class="bar">
      <div class="part slider">
        <div class="track"><input data-part="position" type="range" min="0" aria-label="Slice"><div class="band" data-part="band" hidden></div></div>
        <output data-part="position-text"></output>
      </div>
      <div class="part slider time" data-part="times">
        <input data-part="time" type="range" min="0" aria-label="Time point"><output data-part="time-text"></output>
      </div>
      <output data-part="place"></output>
    </div>
    <div class="bar">
      <div class="group" data-part="presets" role="group" aria-label="Window presets"></div>
      <div class="part">
        <label>Level <input data-part="level" type="number" step="any"></label>
        <label>Width <input data-part="width" type="number" step="any" min="1"></label>
      </div>
    </div>
  </div>`;

const hu = (value) => (Number.isNaN(value) ? "padding" : `${Number(value.toFixed(1))} HU`);

export class Controls {
  #shown = {};

  constructor(viewer) {
    const { root } = (this.viewer = viewer);
    root.innerHTML = MARKUP;
    const parts = [...root.querySelectorAll("[data-part]")].map((element) => [element.dataset.part, element]);
    this.parts = Object.fromEntries(parts);
    const on = (name, event, action) => this.part(name).addEventListener(event, (event) => viewer.scene && action(event.target));

    for (const mode of MODES) this.#button("modes", mode, () => viewer.update({ mode }));
    for (const [name, [level, width]] of Object.entries(PRESETS)) {
      this.#button("presets", [level, width], () => viewer.update({ level, width })).textContent = name;
    }
    for (const name of ["first", "second"]) on(name, "change", (select) => viewer.update({ [name]: select.selectedIndex }));
    for (const name of ["level", "width"]) {
      on(name, "input", (field) => field.value && field.validity.valid && viewer.update({ [name]: field.valueAsNumber }));
      on(name, "blur", (field) => (field.value = viewer.state[name]));
    }
    on("position", "input", (slider) => viewer.goTo(viewer.state.view, slider.valueAsNumber));
    on("time", "input", (slider) => viewer.goTo("time", slider.valueAsNumber));
    on("in", "click", () => viewer.zoomBy(ZOOM_STEP));
    on("out", "click", () => viewer.zoomBy(1 / ZOOM_STEP));
    on("fit", "click", () => viewer.zoomBy(0));
    const screen = viewer.ownsPage ? document.documentElement : root;
    on("full", "click", () => (document.fullscreenElement ? document.exitFullscreen() : screen.requestFullscreen()));
    this.part("full").disabled = !document.fullscreenEnabled;
  }

  part(name) {
    return this.parts[name];
  }

  get canCompare() {
    return this.viewer.scene.labels.length > 1 && !this.viewer.sideBySide;
  }

  #button(group, value, action) {
    const onclick = () => this.viewer.scene && action();
    return this.part(group).appendChild(Object.assign(document.createElement("button"), { value, onclick }));
  }

  // For a new scene.
  fill() {
    const { viewer } = this;
    const { labels, grid } = viewer.scene;
    const names = [...(labels.length === 2 ? labels : ["A", "B"]), "Wipe", "Side by side", "Difference"];
    for (const [place, button] of [...this.part("modes").children].entries()) {
      Object.assign(button, { textContent: names[place], title: `${names[place]} (${place + 1}${place ? "" : ", or hold Space"})` });
    }
    for (const name of ["first", "second"]) this.part(name).replaceChildren(...labels.map((label) => new Option(label)));
    for (const group of ["tools", "views"]) this.part(group).replaceChildren();
    for (const [tool, { label, key, icon: path }] of Object.entries(viewer.tools)) {
      const button = this.#button("tools", tool, () => viewer.update({ tool }));
      Object.assign(button, { innerHTML: icon(path), ariaLabel: label, title: `${label} (${key.toUpperCase()})` });
    }
    for (const [view, { name }] of Object.entries(viewer.views)) {
      const title = `${name} (${name[0]} goes through the pixel under the pointer)`;
      Object.assign(this.#button("views", view, () => viewer.turnTo(view)), { textContent: name, title });
    }
    this.part("modes").hidden = !this.canCompare;
    this.part("choosers").hidden = labels.length < 3;
    this.part("views").hidden = !viewer.scene.reformats;
    this.part("times").hidden = grid.length < 2;
    this.part("time").max = grid.length - 1;
  }

  show() {
    const { state, scene } = this.viewer;
    Object.assign(this.part("problem"), { textContent: state.problem, hidden: !state.problem });
    if (!scene) return;
    const chosen = { modes: state.mode, views: state.view, tools: state.tool, presets: [state.level, state.width] };
    for (const [group, value] of Object.entries(chosen)) {
      for (const button of this.part(group).children) button.ariaPressed = String(button.value === String(value));
    }
    for (const name of ["level", "width"]) {
      if (this.#shown[name] !== state[name]) this.part(name).value = this.#shown[name] = state[name];
    }
    for (const name of ["first", "second"]) this.part(name).selectedIndex = state[name];
    const { count } = this.viewer.view;
    Object.assign(this.part("position"), { max: count - 1, value: state[state.view] });
    this.part("time").value = state.time;
    this.part("time-text").value = `Time ${state.time + 1} of ${scene.grid.length}`;
    this.part("fit").textContent = state.zoom === 1 ? "Fit" : `${state.zoom.toFixed(1)}×`;
    const inCut = { row: `Row ${state.row}`, column: `Column ${state.column}` }[state.view];
    this.part("position-text").value = inCut ?? `Slice ${state.plane + 1} of ${count}`;
    this.part("place").value = inCut ? "" : this.#place();
    this.part("place").hidden = !this.part("place").value;
  }

  #place() {
    const { scene, state } = this.viewer;
    const number = scene.instance_numbers[scene.grid[state.time][state.plane]] ?? null;
    const facts = [];
    if (number !== null) facts.push(`InstanceNumber ${number}`);
    if (scene.positions_known) facts.push(`${scene.positions_mm[state.plane].toFixed(1)} mm`);
    if (scene.held) facts.push(`this file holds ${scene.held.length} of ${scene.instance_numbers.length} images`);
    return facts.join(" · ");
  }

  // Marks these planes under the slider; null marks none.
  showBand(range) {
    const band = this.part("band");
    band.hidden = !range;
    if (!range) return;
    const along = (steps) => `(100% - 16px) * ${steps / Math.max(this.viewer.view.count - 1, 1)}`; // the thumb is 16 px
    band.style.left = `calc(${along(range.first)} + 4px)`;
    band.style.width = `calc(${along(range.last - range.first)} + 8px)`;
  }

  showReadouts() {
    const { scene, shown, state } = this.viewer;
    const images = scene && shown?.view === state.view && shown.images ? this.#images() : [];
    this.part("readout").value = images.length && state.pointer ? this.#atPointer(images) : "";
    this.part("circle").value = images.length && state.circle ? this.#inCircle(images) : "";
  }

  #images() {
    const { scene, shown, mode } = this.viewer;
    const images = [...new Set(shown.scans)].map((scan, part) => [scene.labels[scan], shown.images[part]]);
    return mode === "difference" ? [...images, ["difference", this.viewer.difference.values]] : images;
  }

  #atPointer(images) {
    const { state, view, readoutAt } = this.viewer;
    const [[x, y], [rows, columns]] = [state.pointer.map(Math.floor), view.shape];
    if (x < 0 || y < 0 || x >= columns || y >= rows || view.planes?.[y] < 0) return "";
    const place = y * columns + x;
    let where = `x ${x}, y ${y}`;
    if (view.planes) {
      const plane = view.planes[y];
      const [across, down] = state.view === "row" ? [x, state.row] : [state.column, x];
      const [shiftX, shiftY] = this.viewer.scene.reformats.shifts[plane];
      where = `x ${across - shiftX}, y ${down - shiftY}, slice ${plane + 1}`;
    }
    const values = images.map(([label, image]) => (images.length > 1 ? `${label}: ` : "") + hu(image[place]));
    return [where, ...values, readoutAt?.(place)].filter(Boolean).join("  ·  ");
  }

  #inCircle(images) {
    const { state: { circle }, view } = this.viewer;
    const figures = images.map(([label, image]) => ({ label, ...circleStatistics(image, view, circle) }));
    const lines = figures.map(({ label, mean, sd, count }) => {
      const text = count > 1 ? `mean ${mean.toFixed(1)} HU, SD ${sd.toFixed(1)} HU` : "too few pixels";
      return images.length > 1 ? `${label}: ${text}` : text;
    });
    return [`Circle of radius ${circle.radius_mm} mm, ${figures[0].count} pixels`, ...lines].join("\n");
  }
}
