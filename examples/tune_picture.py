"""The picture in the docs: `ldctkit tune` on a phantom. Needs playwright, and chromium on PATH.

python examples/tune_picture.py docs/images/tune.png
"""

import io
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import ldctkit
from ldctkit.io.dicom.synthetic import write_synthetic_series
from ldctkit.physics.phantoms import body_phantom


def screenshot(url):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1120, "height": 690})
        page.goto(url)
        page.get_by_role("button", name="Ellipse").click()
        viewer = page.locator("#viewer")
        viewer.drag_to(viewer, source_position={"x": 200, "y": 170}, target_position={"x": 330, "y": 300})
        page.get_by_label("Scale σr").fill("-2.3")
        page.wait_for_selector("#viewer[aria-busy=false]")
        return Image.open(io.BytesIO(page.screenshot()))


if __name__ == "__main__":
    phantom = body_phantom(slices=12)
    geometry = {"spacing_mm": phantom.spacing_mm, "slice_step_mm": 3.0}
    with tempfile.TemporaryDirectory() as folder:
        write_synthetic_series(
            Path(folder, "in"), ldctkit.simulate_array(phantom.hu, noise_hu=30, **geometry), **geometry
        )
        command = [sys.executable, "-m", "ldctkit", "tune", "in", "out", "--no-browser"]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as tune:
            try:
                picture = screenshot(tune.stdout.readline().split()[-1])
            finally:
                tune.terminate()
    picture.quantize(256, Image.Quantize.MAXCOVERAGE).save(sys.argv[1], optimize=True)
