"""Time PSNR and SSIM of 128 slices beside a plain pydicom and scikit-image loop, and watch memory as slices grow.

usage: python tests/benchmarks/evaluate_speed.py [SERIES]

SERIES, a folder of CT slices, is the reference, and a noisy copy of it in the same encoding is the test. Without it, a
phantom is used, uncompressed. The default evaluation, with all metrics, is timed too; it needs Inception's weights.
Exits 1 if evaluate takes over half the loop's time, its memory grows by a tenth, or the default takes 10 s.
"""

import json
import os
import subprocess
import sys
import tempfile
import time

SLICES = 128
MAKE_SERIES = """
import pathlib, sys, numpy as np, pydicom
from ldctkit.io.dicom.synthetic import write_synthetic_series
from ldctkit.physics.phantoms import body_phantom
scratch, counts = pathlib.Path(sys.argv[1]), map(int, sys.argv[2].split(","))
given = [path for folder in sys.argv[3:] for path in sorted(pathlib.Path(folder).iterdir())]
sources = given or write_synthetic_series(scratch / "phantom", body_phantom().hu)
random = np.random.default_rng(0)
for count in counts:
    for name, noise_hu in (("reference", 0 if given else 10), ("test", 20)):
        (folder := scratch / f"{name}{count}").mkdir()
        series_uid = pydicom.uid.generate_uid()
        for number in range(count):
            image = pydicom.dcmread(sources[number % len(sources)])
            syntax, stored = image.file_meta.TransferSyntaxUID, image.pixel_array
            noisy = (stored + random.normal(0, noise_hu, stored.shape)).round().clip(stored.min(), stored.max())
            image.set_pixel_data(noisy.astype(stored.dtype), "MONOCHROME2", image.BitsStored)
            if syntax.is_compressed:
                image.compress(syntax)
            image.SeriesInstanceUID, image.ImagePositionPatient = series_uid, [0, 0, number]
            image.save_as(folder / f"{number}.dcm", enforce_file_format=True)
"""
PLAIN_LOOP = """
import pathlib, sys, numpy as np, pydicom
from skimage.metrics import peak_signal_noise_ratio, structural_similarity
def read(folder):
    return sorted(map(pydicom.dcmread, pathlib.Path(folder).iterdir()), key=lambda s: float(s.ImagePositionPatient[2]))
def hu(image):
    return (image.pixel_array * float(image.RescaleSlope) + float(image.RescaleIntercept)).clip(-160, 240) + 160
scores = []
for test, reference in zip(read(sys.argv[1]), read(sys.argv[2])):
    a, b = hu(reference), hu(test)
    scores.append((peak_signal_noise_ratio(a, b, data_range=400), structural_similarity(a, b, data_range=400)))
print(*np.mean(scores, axis=0))
"""


def measure(*arguments):
    """Seconds, CPU seconds, peak MB and output. This process stays small: a child's peak starts at its parent's."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("a measured command failed")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes, output


def main():
    with tempfile.TemporaryDirectory() as scratch:
        measure("-c", MAKE_SERIES, scratch, f"{SLICES},{4 * SLICES}", *sys.argv[1:])

        def evaluate(count, *more):
            test, reference = f"{scratch}/test{count}", f"{scratch}/reference{count}"
            return measure("-m", "ldctkit", "evaluate", test, "--reference", reference, "--metrics", "psnr,ssim", *more)

        folders = f"{scratch}/test{SLICES}", f"{scratch}/reference{SLICES}"
        rounds = [(evaluate(SLICES, "--json"), measure("-c", PLAIN_LOOP, *folders)) for _ in range(3)]
        ours, plain = map(min, zip(*rounds, strict=True))
        longer = evaluate(4 * SLICES, "--json")
        default = min(
            measure("-m", "ldctkit", "evaluate", folders[0], "--reference", folders[1], "--json") for _ in range(2)
        )
    metrics = json.loads(ours[3])["series"][0]["metrics"]
    scores = (metrics["psnr"]["mean"], metrics["ssim"]["mean"]), map(float, plain[3].split())
    print(f"{SLICES} slices, whole process, best of 3")
    for name, (wall, cpu, memory, _), (psnr, ssim) in zip(
        ("evaluate", "plain loop"), (ours, plain), scores, strict=True
    ):
        print(f"{name:11} {wall:.2f} s, {cpu:.2f} CPU s, {memory:.0f} MB; PSNR {psnr:.4f}, SSIM {ssim:.5f}")
    print(f"time ratio {ours[0] / plain[0]:.2f} (at most 0.5); with {4 * SLICES} slices, {longer[2]:.0f} MB")
    has_fid = "fid" in json.loads(default[3])["series"][0]["metrics"]
    print(f"all metrics, {'with' if has_fid else 'WITHOUT'} FID: {default[0]:.2f} s, {default[1]:.2f} CPU s")
    return default[0] >= 10 or ours[0] > plain[0] / 2 or longer[2] > 1.1 * ours[2]


if __name__ == "__main__":
    sys.exit(int(main()))
