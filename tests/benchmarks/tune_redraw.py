"""Time the page of `ldctkit tune` in headless Chromium, from a slider's move until the new image is drawn.

usage: python tests/benchmarks/tune_redraw.py [SERIES]

The default series is a 512 x 512 phantom. Exits 1 if the median for a width's slider is over 0.12 s.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from ldctkit.tuning.routes import PAGE, tune_routes
from tests.support.browsers import serving
from tests.support.tuning import body_series, open_session

MOVES, MAX_MS = 30, 120
TIME_MOVES = """async (slider, values) => {
    const viewer = document.querySelector("canvas.image"), times = [];
    for (const value of values) {
        const start = performance.now();
        slider.value = value;
        slider.dispatchEvent(new Event("input"));
        do await new Promise(requestAnimationFrame); while (viewer.ariaBusy === "true");
        await new Promise((painted) => setTimeout(painted));
        times.push(performance.now() - start);
    }
    return times;
}"""


def timed(page, name, slider, values):
    page.wait_for_selector("canvas[aria-busy=false]")
    times = slider.evaluate(TIME_MOVES, values)
    print(f"{name}: median {np.median(times):.0f} ms, slowest {max(times):.0f} ms, of {len(times)} moves")
    return np.median(times)


def main():
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        source = sys.argv[1] if sys.argv[1:] else body_series(Path(folder, "in"), 12, shape=(512, 512))[0].parent
        session = open_session(source, Path(folder, "out"))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        with serving(PAGE, tune_routes(session)) as server:
            page.goto(server.guard.url)
            page.wait_for_selector("canvas[aria-busy=false]")
            scale, scales = page.get_by_label("Scale σr"), np.linspace(-3, -0.1, MOVES).tolist()
            medians = [timed(page, "σr of the whole series", scale, scales)]
            page.get_by_role("button", name="Ellipse").click()
            page.locator("canvas.image").drag_to(page.locator("canvas.image"), source_position={"x": 400, "y": 200})
            page.get_by_role("button", name="Stage 1").click()
            medians.append(timed(page, "σr of a region, with its map shown", scale, scales))
            timed(
                page,
                "to a new slice",
                page.locator("[data-part=position]"),
                list(range(min(MOVES, len(session.stacks[0]) // 2))),
            )
    return max(medians) > MAX_MS


if __name__ == "__main__":
    sys.exit(int(main()))
