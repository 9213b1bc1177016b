// The pointer and the keyboard.
// A tool's `start(viewer, event)` returns a drag: an object with `move(event)`, and perhaps `end()` and `cancel()`.

export const ZOOM_STEP = Math.SQRT2;
export const MODES = ["first", "second", "wipe", "pair", "difference"];
const GRIP = 10;
const JITTER = 4; // a click may move this far
const WHEEL_STEP = 40; // a touchpad sends many small steps, a wheel one large one
const PAGE_SCROLL_MS = 400;

export const TOOLS = {
  pan: { label: "Pan", key: "v", icon: "M4 2v11l3-3 2 4 2-1-2-4h4z", cursor: () => "grab", start: startPan },
  window: { label: "Window", key: "w", icon: "M8 2a6 6 0 0 0 0 12A6 6 0 0 0 8 2v12M10 3v10M12 4v8", start: startWindow },
  circle: { label: "Measure a circle", key: "m", icon: "M8 2a6 6 0 0 0 0 12A6 6 0 0 0 8 2M8 8l4-4", start: startCircle },
};

export function startPan(viewer, down) {
  const [pane, { pan }] = [viewer.paneAt(down), viewer.state];
  const start = viewer.pointAt(down, pane);
  const shifted = (event) => viewer.pointAt(event, pane).map((value, axis) => pan[axis] + value - start[axis]);
  return { move: (event) => viewer.update({ pan: shifted(event) }), cancel: () => viewer.update({ pan }) };
}

function startWindow(viewer, down) {
  const { level, width, gain } = viewer.state;
  function move({ offsetX, offsetY }) {
    const factor = 2 ** ((offsetX - down.offsetX) / 200);
    if (viewer.mode === "difference") return viewer.update({ gain: gain / factor });
    const shift = ((offsetY - down.offsetY) * width) / 400;
    viewer.update({ level: Math.round(level + shift), width: Math.max(1, Math.round(width * factor)) });
  }
  return { move, cancel: () => viewer.update({ level, width, gain }) };
}

// From its centre outwards. A click removes it.
function startCircle(viewer, down) {
  const [pane, { circle }, [rowMm, columnMm]] = [viewer.paneAt(down), viewer.state, viewer.view.spacing_mm];
  const [x, y] = viewer.pointAt(down, pane).map((value) => Math.floor(value) + 0.5);
  viewer.update({ circle: null });
  function move(event) {
    const [toX, toY] = viewer.pointAt(event, pane);
    const radius_mm = Math.round(10 * Math.hypot((toX - x) * columnMm, (toY - y) * rowMm)) / 10;
    viewer.update({ circle: { x, y, radius_mm } });
  }
  return { move, cancel: () => viewer.update({ circle }) };
}

function startWipe(viewer) {
  const share = ({ offsetX }) => Math.min(Math.max(offsetX / viewer.canvas.clientWidth, 0), 1);
  return { move: (event) => viewer.update({ wipe: share(event) }) };
}

export function listenToPointer(viewer) {
  const { canvas, state } = viewer;
  const isOnWipe = ({ offsetX }) => state.mode === "wipe" && Math.abs(offsetX - state.wipe * canvas.clientWidth) < GRIP;
  let wheeled = 0;
  let pageScrolledAt = -Infinity;

  canvas.onpointerdown = (down) => {
    canvas.focus({ preventScroll: true }); // which takes in a half-typed number
    if (!viewer.scene || viewer.drag) return;
    canvas.setPointerCapture(down.pointerId);
    const start = [isOnWipe(down) ? startWipe : viewer.tools[state.tool].start, startPan, startWindow][down.button];
    if (start) viewer.drag = { ...start(viewer, down), from: [down.offsetX, down.offsetY], hasMoved: false };
    viewer.point(viewer.pointAt(down));
  };
  canvas.onpointermove = (event) => {
    const { drag, scene } = viewer;
    if (!scene) return;
    if (drag) drag.hasMoved ||= Math.hypot(event.offsetX - drag.from[0], event.offsetY - drag.from[1]) > JITTER;
    else canvas.style.cursor = isOnWipe(event) ? "ew-resize" : (viewer.tools[state.tool].cursor?.(event) ?? "crosshair");
    if (drag?.hasMoved) drag.move(event);
    viewer.point(viewer.pointAt(event));
  };
  canvas.onpointerup = () => endDrag(viewer, "end");
  canvas.onpointercancel = () => endDrag(viewer, "cancel");
  canvas.onpointerleave = ({ pointerType }) => pointerType === "mouse" && viewer.point(null);
  canvas.oncontextmenu = (event) => event.preventDefault();

  addEventListener("scroll", ({ timeStamp }) => (pageScrolledAt = timeStamp));
  canvas.onwheel = (event) => {
    const isPassingOver = event.timeStamp - pageScrolledAt < PAGE_SCROLL_MS; // a long page must not get stuck here
    if (!viewer.scene || isPassingOver) return;
    event.preventDefault();
    const amount = event.deltaY || event.deltaX; // Shift turns one into the other
    if (event.ctrlKey || event.metaKey) {
      return viewer.zoomBy(2 ** (-Math.min(Math.max(amount, -30), 30) / 100), viewer.pointAt(event));
    }
    wheeled += amount;
    if (Math.abs(wheeled) < WHEEL_STEP) return;
    viewer.scroll(-Math.sign(wheeled), event.shiftKey ? "time" : state.view);
    wheeled = 0;
  };
}

function endDrag(viewer, how) {
  const { drag } = viewer;
  viewer.drag = null;
  drag?.[how]?.(drag.hasMoved);
}

function keysOf(viewer) {
  const keys = {
    arrowup: () => viewer.scroll(1),
    arrowdown: () => viewer.scroll(-1),
    pageup: () => viewer.scroll(10),
    pagedown: () => viewer.scroll(-10),
    arrowright: () => viewer.scroll(1, "time"),
    arrowleft: () => viewer.scroll(-1, "time"),
    "+": () => viewer.zoomBy(ZOOM_STEP),
    "=": () => viewer.zoomBy(ZOOM_STEP),
    "-": () => viewer.zoomBy(1 / ZOOM_STEP),
    0: () => viewer.zoomBy(0),
    " ": () => viewer.update({ peeking: true }), // never a press of the button that has the focus; Enter is
    escape: () => (viewer.drag ? endDrag(viewer, "cancel") : viewer.update({ tool: "pan" })),
  };
  for (const [tool, { key }] of Object.entries(viewer.tools)) keys[key] = () => viewer.update({ tool });
  for (const [view, { name }] of Object.entries(viewer.views)) {
    keys[name[0].toLowerCase()] = () => viewer.turnTo(view, viewer.state.pointer);
  }
  if (viewer.controls.canCompare) for (const [place, mode] of MODES.entries()) keys[place + 1] = () => viewer.update({ mode });
  return { ...keys, ...viewer.keys };
}

export function listenToKeys(viewer) {
  const area = viewer.ownsPage ? document : viewer.root;
  const backToImage = () => viewer.canvas.focus({ preventScroll: true });
  const isTyping = ({ target }) => target.matches?.("input:not([type=range]), select, textarea");

  area.addEventListener("keydown", (event) => {
    if (!viewer.scene || viewer.root.closest("[inert]") || event.altKey) return;
    const isCommand = event.ctrlKey || event.metaKey;
    const key = (isCommand ? "ctrl+" : "") + event.key.toLowerCase();
    if (isTyping(event) && (!isCommand || event.target.matches("textarea"))) {
      const endsIt = key === "escape" || (key === "enter" && event.target.type === "number");
      return endsIt && backToImage(); // or the next shortcuts would be typed into the field
    }
    if (event.target.type === "range" && ["arrowleft", "arrowright"].includes(key)) return;
    const action = keysOf(viewer)[key];
    if (!action || (key === "enter" && event.target.matches("button:focus-visible"))) return;
    event.preventDefault();
    if (isTyping(event)) backToImage();
    action(event);
  });
  area.addEventListener("keyup", (event) => {
    if (event.key !== " " || !viewer.state.peeking) return;
    event.preventDefault(); // Firefox presses a button on the way up
    viewer.update({ peeking: false });
  });
  area.addEventListener("click", ({ detail, target }) => {
    if (detail && target.closest("button") === document.activeElement) backToImage(); // or Enter would press it again
  });
  area.addEventListener("change", ({ target }) => target.matches("select:not(:focus-visible)") && backToImage());
  addEventListener("blur", () => viewer.update({ peeking: false }));
}
