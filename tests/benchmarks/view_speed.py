"""Time `ldctkit view` in headless Chromium: from the command to the first image, and scrolling through new slices.

usage: python tests/benchmarks/view_speed.py [SCAN...]

The default scan is a noisy phantom of 1,000 slices of 512 x 512. The browser is already running. Every slice that is
scrolled to is drawn. Exits 1 if opening takes over 2 s, or scrolling gives under 20 slices a second.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import sync_playwright

from ldctkit.io.dicom.synthetic import write_synthetic_series
from ldctkit.physics.phantoms import body_phantom

SLICES, STEPS, MAX_OPENING_S, MIN_SLICES_A_SECOND = 1000, 60, 2, 20
SCROLL = """async (steps) => {
    const canvas = document.querySelector("canvas.image"), start = performance.now();
    for (let step = 0; step < steps; step++) {
        canvas.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowUp", bubbles: true }));
        do await new Promise(requestAnimationFrame); while (canvas.ariaBusy === "true");
    }
    return (1000 * steps) / (performance.now() - start);
}"""


def long_series(folder):
    hu = (body_phantom(slices=1).hu[0] + np.random.default_rng(0).normal(0, 20, (512, 512))).astype(np.int16)
    return write_synthetic_series(folder, np.broadcast_to(hu, (SLICES, 512, 512)))[0].parent


def cpu_seconds():
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))


def main():
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        command = [sys.executable, "-m", "ldctkit", "view", *(sys.argv[1:] or [long_series(Path(folder))])]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        start = time.perf_counter()
        with subprocess.Popen([*command, "--no-browser"], stdout=subprocess.PIPE, text=True) as view:
            try:
                page.goto(view.stdout.readline().split()[-1])
                page.wait_for_selector("canvas[aria-busy=false]")
                opening_s, server = time.perf_counter() - start, psutil.Process(view.pid)
                print(f"first image after {opening_s:.2f} s (server CPU {sum(server.cpu_times()[:2]):.2f} s)")
                before = cpu_seconds()
                rate = page.evaluate(SCROLL, STEPS)
                cpu_ms = 1000 * (cpu_seconds() - before) / STEPS
                print(f"{rate:.0f} slices a second ({cpu_ms:.0f} ms of CPU for each, in server and browser)")
                start = time.perf_counter()
                page.keyboard.press("c")
                page.wait_for_selector("canvas[aria-busy=false]")
                print(f"first coronal view after {time.perf_counter() - start:.2f} s")
                print(f"{page.evaluate(SCROLL, STEPS):.0f} coronal views a second")
                print(f"server memory {server.memory_info().rss / 1e6:.0f} MB")
            finally:
                view.terminate()
    return opening_s > MAX_OPENING_S or rate < MIN_SLICES_A_SECOND


if __name__ == "__main__":
    sys.exit(int(main()))
