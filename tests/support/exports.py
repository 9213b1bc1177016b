"""Small exports to test with, and ways to look at files that do not go through ldctkit."""

import shutil
import subprocess
import warnings
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

import ldctkit
from ldctkit.io.dicom.synthetic import write_synthetic_series
from ldctkit.io.pairing import aligned, match_stacks, stacks_in
from tests.support.methods import TOY


def noisy_hu(slices=3, rows=24, columns=32, seed=0):
    return np.random.default_rng(seed).normal(40, 30, (slices, rows, columns)).round()


def small_series(folder, slices=3, *, rows=24, description=None, **attributes):
    """Its UIDs follow from its description, which is the folder's name unless given."""
    hu = noisy_hu(slices, rows)
    return write_synthetic_series(folder, hu, description=description or folder.name, attributes=attributes)


def edit(path, **attributes):
    """Set attributes in place, or delete them with None."""
    with warnings.catch_warnings(action="ignore"):
        image = pydicom.dcmread(path)
        for keyword, value in attributes.items():
            if value is None:
                image.pop(keyword, None)
            else:
                setattr(image, keyword, value)
        image.save_as(path)


def denoise_with_toy(source, out, **options):
    return ldctkit.denoise(source, out, **{"method": TOY, "device": "cpu", **options})


def pair_stacks(first, second):
    """Each stack of one export with its partner from the other, whose slices are put in the same order."""
    partners = match_stacks(stacks_in(first), stacks_in(second))
    return [(one.stack, aligned(other, one)) for one, other in partners.items()]


def statuses(results):
    return [result.status for result in results]


def files_in(folder):
    return sorted(path for path in Path(folder).rglob("*") if path.is_file())


def snapshot(folder):
    """Every file's bytes and every folder, hidden ones too, by relative name."""
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def gdcm_hu(path):
    """(frames, rows, columns), as GDCM reads them."""
    reader = sitk.ImageFileReader()
    reader.SetGlobalWarningDisplay(False)
    reader.SetImageIO("GDCMImageIO")
    reader.SetFileName(str(path))
    return sitk.GetArrayFromImage(reader.Execute()).astype(float)


def program(name):
    """Skips the test where it is not installed."""
    return shutil.which(name) or shutil.which(name, path="/usr/sbin") or pytest.skip(f"{name} is not installed")


def validator_errors(path):
    run = subprocess.run([program("dciodvfy"), path], capture_output=True, text=True, errors="replace")
    # A reference repeats its source's UID, even an illegal one.
    return {line for line in run.stderr.splitlines() if line.startswith("Error") and "(0x0008,0x1155)" not in line}
