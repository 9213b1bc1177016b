"""The pictures of `view`, `tune` and a reader study in the docs, on a phantom. Needs playwright, and chromium on PATH.

python examples/page_pictures.py docs/images
"""

import io
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import ldctkit
from ldctkit.io.dicom.synthetic import write_synthetic_series
from ldctkit.physics.phantoms import body_phantom

COMMAND = [sys.executable, "-m", "ldctkit"]


@contextmanager
def pictured(browser, folder, arguments, path):
    """Yields the command's page, and then saves a picture of it."""
    command = [*COMMAND, *arguments.split(), "--no-browser"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            page = browser.new_page(viewport={"width": 1180, "height": 760})
            page.goto(server.stdout.readline().split()[-1])
            yield page
            page.wait_for_selector("canvas[aria-busy=false]")
            page.wait_for_timeout(500)
            picture = Image.open(io.BytesIO(page.screenshot()))
            page.close()
        finally:
            server.terminate()
    picture.quantize(256, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


def drag(page, tool, start, end):
    page.wait_for_selector("canvas[aria-busy=false]")
    page.get_by_role("button", name="Soft").click()
    page.get_by_role("button", name=tool).click()
    image = page.locator("canvas.image")
    source, target = ({"x": x, "y": y} for x, y in (start, end))
    image.drag_to(image, source_position=source, target_position=target)


def main(images, folder):
    phantom = body_phantom(slices=12)
    geometry = {"spacing_mm": phantom.spacing_mm, "slice_step_mm": 3.0}
    write_synthetic_series(folder / "low", ldctkit.simulate_array(phantom.hu, noise_hu=30, **geometry), **geometry)
    ldctkit.denoise(folder / "low", folder / "denoised")
    subprocess.run([*COMMAND, "reader-study", "create", "study", "low", "denoised", "--seed=1"], cwd=folder, check=True)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        with pictured(browser, folder, "view low denoised", images / "view.png") as page:
            drag(page, "Measure a circle", (165, 250), (185, 250))
        with pictured(browser, folder, "tune low tuned", images / "tune.png") as page:
            drag(page, "Ellipse", (220, 190), (350, 320))
            page.get_by_label("Scale σr").fill("-2.3")
        with pictured(browser, folder, "reader-study serve study", images / "reader-study.png") as page:
            page.get_by_label("Your name").fill("Made-up reader")
            page.keyboard.press("Enter")
            page.wait_for_selector("canvas[aria-busy=false]")
            page.keyboard.press("3")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
