import pydicom
import pytest

from ldctkit.batch.options import BatchOptions
from ldctkit.batch.selection import select
from ldctkit.core.errors import UsageError
from ldctkit.io.export import read_export
from tests.support.exports import denoise_with_toy, edit, files_in, small_series, statuses


@pytest.fixture
def export(tmp_path):
    for name, slices in (("Abdomen [venous] 3mm", 4), ("Chest 1mm", 3), ("Monitoring", 1)):
        small_series(tmp_path / "in" / name, slices)
    return tmp_path / "in"


@pytest.mark.parametrize(
    ("options", "chosen"),
    [
        ({"description": "chest"}, "C"),
        ({"description": "[venous]"}, "A"),
        ({"description": " ?mm"}, "AC"),
        ({"description": "abd*3mm"}, "A"),
        ({"min_slices": 3}, "AC"),
        ({"min_slices": 4, "description": "mm"}, "A"),
    ],
)
def test_series_are_chosen_by_description_and_size(export, tmp_path, options, chosen):
    results = denoise_with_toy(export, tmp_path / "out", **options)
    assert "".join(sorted(path.name[0] for path in (tmp_path / "out").iterdir())) == chosen
    assert statuses(results).count("skipped") == 3 - len(chosen)


def test_series_are_chosen_by_uid_and_damage_elsewhere_does_not_count(export, tmp_path):
    uid = pydicom.dcmread(export / "Chest 1mm/0001.dcm").SeriesInstanceUID
    edit(export / "Monitoring/0001.dcm", PixelData=b"")
    assert statuses(denoise_with_toy(export, tmp_path / "out", series=uid)) == ["skipped", "skipped", "done"]
    assert len(files_in(tmp_path / "out")) == 3
    with pytest.raises(UsageError, match=r"holds no series 1\.2\.3"):
        denoise_with_toy(export, tmp_path / "out", series=[uid, "1.2.3"])


def test_a_dry_run_plans_and_writes_nothing(export, tmp_path):
    assert statuses(denoise_with_toy(export, tmp_path / "out", dry_run=True)) == ["planned"] * 3
    assert not (tmp_path / "out").exists()
    denoise_with_toy(export, tmp_path / "out", description="chest")
    assert statuses(denoise_with_toy(export, tmp_path / "out", dry_run=True)) == ["kept", "planned", "planned"]


def test_denoised_output_is_denoised_again_only_if_asked(export, tmp_path):
    denoise_with_toy(export, tmp_path / "once")
    assert set(statuses(denoise_with_toy(tmp_path / "once", tmp_path / "twice"))) == {"skipped"}
    assert set(statuses(denoise_with_toy(tmp_path / "once", tmp_path / "twice", again=True))) == {"done"}


@pytest.mark.parametrize(("kind", "slices"), [("denoise", 3), ("simulate", 2)])
def test_reformats_are_denoised_but_not_simulated(tmp_path, kind, slices):
    edit(small_series(tmp_path)[0], ImageOrientationPatient=[1, 0, 0, 0, 0, -1])
    (chosen,), skipped, _ = select(read_export(tmp_path), kind, BatchOptions())
    assert (chosen.slice_count, len(skipped)) == (slices, 3 - slices)
