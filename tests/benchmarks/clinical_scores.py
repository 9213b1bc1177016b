"""What denoising does to emphysema and calcium scores: clinical_scores.py PAIRS, where PAIRS holds CASE/{low,full}."""

import sys
from pathlib import Path

import numpy as np
from scipy import ndimage

import ldctkit
from ldctkit.physics.body import body_mask
from ldctkit.physics.lesions import lesion_profile

METHODS = ("f2n", "dncnn-gat", "du-bm3d", "aide")
CALCIUM_HU, CONTRAST_HU, DIAMETER_MM, APART_PX, HALF_PX = 130, 200, 2.0, 36, 4


def read(folder):
    (stack,) = ldctkit.read_export(folder).series[0].stacks
    return stack.read(range(len(stack))).hu, stack.geometry.spacing_mm


def calcified(smooth, pixel_mm):
    """Blurred discs on a lattice in flat muscle and organs, and the window around each."""
    mean = ndimage.uniform_filter(smooth, (1, 13, 13))
    is_flat = (mean > 20) & (mean < 80) & (ndimage.uniform_filter(smooth**2, (1, 13, 13)) - mean**2 < 15**2)
    radii_px = (DIAMETER_MM / 2 / pixel_mm,) * 2
    disc = ndimage.gaussian_filter(lesion_profile((2 * HALF_PX + 1,) * 2, (HALF_PX, HALF_PX), radii_px), 0.4 / pixel_mm)
    added, windows = np.zeros_like(smooth), []
    for index, row, column in np.argwhere(is_flat[:, ::APART_PX, ::APART_PX]) * (1, APART_PX, APART_PX):
        windows.append(np.s_[index, row - HALF_PX : row + HALF_PX + 1, column - HALF_PX : column + HALF_PX + 1])
        added[windows[-1]] = CONTRAST_HU * disc / disc.max()
    return added, windows, mean


for case in sorted(path for path in Path(sys.argv[1]).iterdir() if path.is_dir()):
    (low, spacing_mm), (full, _) = read(case / "low"), read(case / "full")
    smooth = ndimage.gaussian_filter(full, (0, 2, 2))
    lung = ndimage.binary_erosion(body_mask(smooth) & (smooth < -600), np.ones((1, 3, 3)))
    lung[lung.sum(axis=(1, 2)) < 15_000] = False  # gas in the bowel
    added, windows, mean = calcified(smooth, spacing_mm[0])
    versions = {"no noise": mean + added, "full dose": full + added, "low dose": low + added}
    for method in METHODS:
        versions[method] = ldctkit.denoise_array(low + added, spacing_mm=spacing_mm, method=method)
    print(f"{case.name}: {len(windows)} calcifications")
    for name, hu in versions.items():
        found = sum(hu[window][2:-2, 2:-2].max() >= CALCIUM_HU for window in windows)
        area_mm2 = sum((hu[window] >= CALCIUM_HU).sum() for window in windows) * np.prod(spacing_mm)
        emphysema = f", LAA-950 {100 * (hu[lung] < -950).mean():.1f} %" if lung.any() and name != "no noise" else ""
        print(f"  {name:10} {found} reach {CALCIUM_HU} HU, over {area_mm2:.0f} mm2{emphysema}", flush=True)
