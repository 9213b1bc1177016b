"""Files are decoded once, in whatever order their slices are read and written."""

from unittest.mock import Mock

import numpy as np
import pytest
import SimpleITK as sitk

from ldctkit.core.provenance import Provenance, Stamp
from ldctkit.core.transform import Description
from ldctkit.io import whole_files
from ldctkit.io.dicom import series as dicom
from ldctkit.io.dicom.synthetic import write_synthetic_series
from ldctkit.io.export import read_export
from ldctkit.io.series import WriteOptions
from ldctkit.io.volumes import nifti
from tests.support.exports import noisy_hu


@pytest.mark.parametrize("max_bytes", [whole_files.MAX_BYTES, 1])
def test_many_volumes_are_read_in_step(tmp_path, monkeypatch, max_bytes):
    for number in range(12):
        sitk.WriteImage(sitk.GetImageFromArray(noisy_hu(seed=number)), tmp_path / f"{number}.nii.gz")
    series = read_export(tmp_path).series
    monkeypatch.setattr(whole_files, "MAX_BYTES", max_bytes)
    monkeypatch.setattr(nifti, "read_values", decode := Mock(wraps=nifti.read_values))
    with whole_files.held(one.files[0] for one in series if max_bytes == 1):
        for index in range(3):
            for one in series:
                one.stacks[0].read([index])
    assert decode.call_count == 12


@pytest.mark.parametrize("order", ["by time", "by position", "shuffled"])
def test_a_series_is_written_in_any_order(tmp_path, monkeypatch, order):
    hu = noisy_hu(24)
    write_synthetic_series(tmp_path / "in", hu.reshape(4, 6, 24, 32))
    (series,) = read_export(tmp_path / "in").series
    monkeypatch.setattr(dicom, "decode", decode := Mock(wraps=dicom.decode))
    monkeypatch.setattr(dicom, "_READ_AHEAD_PIXELS", 10 * 24 * 32)
    grid = np.arange(24).reshape(4, 6)
    indices = {"by time": grid, "by position": grid.T, "shuffled": np.random.default_rng(0).permutation(24)}[order]
    provenance = Provenance.create(Stamp.create("denoise", ""), Description("plus 1", {}), [])
    (tmp_path / "out").mkdir()
    with series.open() as opened:
        with opened.writer(
            provenance, WriteOptions(), [tmp_path / "out" / file.name for file in series.files]
        ) as store:
            for part in indices.reshape(-1, 2):
                chunk = opened.stacks[0].read(part)
                store(0, chunk, chunk.hu + 1)
        assert decode.call_count == 24
    np.testing.assert_array_equal(read_export(tmp_path / "out").series[0].stacks[0].read().hu, hu + 1)
