"""What an output says of how it was made."""

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from ldctkit.core.provenance import MAX_TEXT, Provenance, Stamp
from ldctkit.core.transform import Description, Record
from ldctkit.io.export import read_export
from ldctkit.methods.denoising import Denoise
from ldctkit.version import __version__
from tests.support.exports import denoise_with_toy, edit, noisy_hu, small_series
from tests.support.methods import TOY

STAMP = Stamp.create("denoise", "source", "request")


@pytest.mark.parametrize("name", ["0001.dcm", "scan.nii.gz", "scan.nrrd", "scan.mha"])
def test_an_output_holds_the_settings_that_repeat_its_run(tmp_path, name):
    small_series(tmp_path, 1)
    if name != "0001.dcm":
        sitk.WriteImage(sitk.GetImageFromArray(noisy_hu().astype(np.int16)), tmp_path / name)
    options = {"strength": 1.25, "effect": "checker", "size_hu": 1 / 3, "seed": 7}
    denoise_with_toy(tmp_path / name, tmp_path / f"new-{name}", **options)
    provenance = read_export(tmp_path / f"new-{name}").series[0].provenance
    assert (provenance.version, provenance.kind, provenance.label) == (__version__, "denoise", "denoised toy")
    assert provenance.record.endswith("toy record")
    assert Denoise.from_settings(provenance.settings, method=TOY) == Denoise.create(TOY, **options)


def test_any_settings_and_label_are_read_back():
    texts = ["", "1", "true", "null", '"', "a b=c; d\\~%20", "Łódź", "#00ff", "[1]"]
    settings = {f"text{number}": text for number, text in enumerate(texts)} | {"on": True, "n": 3, "pair": (1e-7, 2.0)}
    provenance = Provenance.create(STAMP, Description("denoised f2n, edited", settings), [Record("a: 1; b=2")])
    assert Provenance.parse(str(provenance)) == provenance
    assert provenance.label == "denoised f2n, edited"


@pytest.mark.parametrize(("length", "fits"), [(500, True), (1000, False)])
def test_settings_are_written_whole_or_not_at_all(length, fits):
    settings = {"method": "toy", "text": "x" * length}
    text = str(Provenance.create(STAMP, Description("denoised toy", settings), [Record("y" * 2000)]))
    assert len(text) == MAX_TEXT
    assert Provenance.parse(text).settings == (settings if fits else {})


def test_the_output_of_the_first_release_is_known(tmp_path):
    stamp = "ldctkit denoise source=0123456789ab request=0123456789abcdef01234567"
    text = f"ldctkit 0.1.0, denoised f2n, edited: method=f2n strength=1.5 seed=0; 2 stages; research use only; {stamp}"
    edit(small_series(tmp_path, 1)[0], DerivationDescription=text)
    image = sitk.GetImageFromArray(noisy_hu())
    image.SetMetaData("ITK_FileNotes", stamp)
    for name in ("scan.nrrd", "scan.mha"):
        sitk.WriteImage(image, tmp_path / name)
    nifti = nibabel.Nifti1Image(noisy_hu().T, np.eye(4))
    nifti.header["descrip"] = stamp
    nibabel.save(nifti, tmp_path / "scan.nii")
    dicom, *volumes = [series.provenance for series in read_export(tmp_path).series]
    assert (dicom.version, dicom.label) == ("0.1.0", "denoised f2n, edited")
    assert dicom.settings == {"method": "f2n", "strength": 1.5, "seed": 0}
    assert [(str(one.stamp), one.settings) for one in volumes] == [(stamp, {})] * 3
