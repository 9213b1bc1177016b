"""A PACS, dcm2niix and SimpleITK take the output as they take its source."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import SimpleITK as sitk

from ldctkit.io.dicom.synthetic import write_synthetic_series
from tests.support.checker import pass_through
from tests.support.command_line import CHECKOUT
from tests.support.exports import noisy_hu, program


@pytest.fixture(params=["plain", "compressed", "philips_tilt"])
def folders(request, tmp_path):
    """A source, and its output under a method that changes nothing."""
    source = tmp_path / "in"
    if request.param == "philips_tilt":
        source = request.getfixturevalue("shared_data") / "exports/philips_tilt"
    else:
        write_synthetic_series(source, noisy_hu(3, 48, 64), spacing_mm=(0.5, 0.8), slice_step_mm=2.5)
    pass_through(source, tmp_path / "out", compress=request.param == "compressed")
    return source, tmp_path / "out"


def assert_same_volume(first, second):
    for field in ("GetSize", "GetOrigin", "GetSpacing", "GetDirection"):
        assert getattr(first, field)() == getattr(second, field)()
    np.testing.assert_array_equal(sitk.GetArrayFromImage(first), sitk.GetArrayFromImage(second))


def test_simpleitk_reads_the_sources_geometry(folders):
    assert_same_volume(*(sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(path))) for path in folders))


@pytest.mark.parametrize("folders", ["plain", "philips_tilt"], indirect=True)  # Debian's build reads no JPEG-LS
def test_dcm2niix_reads_the_sources_geometry(folders, tmp_path):
    for name, folder in zip(("old", "new"), folders, strict=True):
        subprocess.run([program("dcm2niix"), "-z", "n", "-f", name, "-o", tmp_path, folder], check=True)
    old, new = ((tmp_path / f"{name}.nii").read_bytes() for name in ("old", "new"))
    for part in (slice(40, 124), slice(252, 328), slice(352, None)):  # size and scaling, qform and sform, voxels
        assert new[part] == old[part]


def test_orthanc_files_the_output_as_a_second_series_of_the_study(folders, tmp_path):
    isolated = [program("unshare"), "--net", *(["--map-root-user"] if os.geteuid() else [])]
    if subprocess.run([*isolated, "true"], capture_output=True).returncode:
        pytest.skip("network namespaces are not allowed here, and Orthanc listens on every address")
    tools = [program(name) for name in ("ip", "Orthanc", "storescu")]
    command = [*isolated, sys.executable, "-m", "tests.support.pacs", *tools, tmp_path, *folders]
    run = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stderr
    counts = json.loads(run.stdout)
    assert [counts[f"Count{level}"] for level in ("Patients", "Studies", "Series", "Instances")] == [1, 1, 2, 6]
