"""Time `ldctkit inspect` on 20,000 files beside a plain pydicom loop that only reads their headers.

usage: python tests/benchmarks/inspect_speed.py [CT_FILE [FILES]]

The files get the header of CT_FILE, or else a synthetic one, with 16 x 16 pixels. Exits 1 if inspect is the slower.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pydicom

from ldctkit.io.dicom.synthetic import write_synthetic_series

SERIES_LENGTH = 200
PLAIN_LOOP = """
import pathlib, sys, pydicom
for path in pathlib.Path(sys.argv[1]).rglob("*.dcm"):
    pydicom.dcmread(path, stop_before_pixels=True)
"""


def make_export(template, folder, count):
    image = pydicom.dcmread(template)
    image.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian
    image.set_pixel_data(np.zeros((16, 16), np.int16), "MONOCHROME2", 16)
    for number in range(count):
        series, place = divmod(number, SERIES_LENGTH)
        image.SeriesInstanceUID, image.SOPInstanceUID = f"2.25.{series + 1}", f"2.25.{10**30 + number}"
        image.InstanceNumber, image.AcquisitionTime = place + 1, f"120000.{number % 10**6:06}"
        image.ImagePositionPatient = [-200 - series / 8, -200, place * 1.25]
        (folder / str(series)).mkdir(parents=True, exist_ok=True)
        image.save_as(folder / str(series) / f"{place}.dcm", enforce_file_format=True)


def seconds(*arguments):
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return time.perf_counter() - start


def main():
    count = int(sys.argv[2]) if len(sys.argv) > 2 else 20_000
    with tempfile.TemporaryDirectory() as scratch:
        (synthetic,) = write_synthetic_series(Path(scratch, "template"), np.zeros((16, 16)))
        export = Path(scratch, "export")
        make_export(sys.argv[1] if len(sys.argv) > 1 else synthetic, export, count)
        rounds = [(seconds("-m", "ldctkit", "inspect", export), seconds("-c", PLAIN_LOOP, export)) for _ in range(3)]
    ours, plain = np.min(rounds, axis=0)
    print(f"{count} files, whole process, best of 3: inspect {ours:.2f} s, plain pydicom loop {plain:.2f} s")
    return ours > plain


if __name__ == "__main__":
    sys.exit(int(main()))
