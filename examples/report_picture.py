"""The picture in the docs: the top of the demo's report. Needs playwright, and chromium on PATH.

python examples/report_picture.py demo/report.html docs/images/report.png
"""

import io
import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

WIDTH = 1200

if __name__ == "__main__":
    report, picture = map(Path, sys.argv[1:])
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": WIDTH, "height": 900})
        page.goto(report.resolve().as_uri())
        page.locator(".ct-viewer").scroll_into_view_if_needed()
        page.wait_for_selector("canvas.image[aria-busy=false]")
        page.evaluate("scrollTo(0, 0)")
        viewer = page.locator(".ct-viewer").bounding_box()
        top = {"x": 0, "y": 0, "width": WIDTH, "height": viewer["y"] + viewer["height"] + 20}
        screenshot = Image.open(io.BytesIO(page.screenshot(full_page=True, clip=top)))
    screenshot.quantize(256, Image.Quantize.MAXCOVERAGE).save(picture, optimize=True)
