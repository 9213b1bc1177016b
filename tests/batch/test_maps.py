import json
import shutil

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from PIL import Image

import ldctkit
from ldctkit.io.dicom.synthetic import write_synthetic_series
from ldctkit.methods.f2n.bilateral import RADIUS
from ldctkit.methods.f2n.fitting import APPLIED_SHARE
from ldctkit.methods.pipeline import Pipeline
from tests.support.command_line import json_lines
from tests.support.exports import edit, files_in, snapshot, statuses
from tests.support.methods import TOY
from tests.support.tuning import QUICK, SPACING_MM, body_series, series_hu


def read_maps(folder, stages=2):
    """(stages, 3, slices, rows, columns)"""
    names = [[f"sigma_{axis}_stage{stage + 1}.nii.gz" for axis in "rxy"] for stage in range(stages)]
    return np.array([[sitk.GetArrayFromImage(sitk.ReadImage(folder / name)) for name in row] for row in names])


def gaussian_that_blurs_by(blur_mm, pixel_mm):
    """Within the window, by bisection."""
    squares = (np.arange(-RADIUS, RADIUS + 1) * pixel_mm).astype(np.float32) ** 2
    low, high = np.zeros_like(blur_mm), np.full_like(blur_mm, 20)
    for _ in range(19):
        middle = (low + high) / 2
        weights = np.exp(-squares / (2 * middle[..., None] ** 2))
        is_over = weights @ squares > weights.sum(axis=-1) * blur_mm**2
        low, high = np.where(is_over, low, middle), np.where(is_over, middle, high)
    return middle


def bilateral_in_hu_and_mm(hu, sigma_r, blur_x, blur_y):
    sigma_y, sigma_x = map(gaussian_that_blurs_by, (blur_y, blur_x), SPACING_MM)
    padded = np.pad(hu, [(0, 0), (RADIUS, RADIUS), (RADIUS, RADIUS)], "reflect")
    total = weights = 0
    for down, across in np.ndindex(2 * RADIUS + 1, 2 * RADIUS + 1):
        near = padded[:, down : down + hu.shape[1], across : across + hu.shape[2]]
        y_mm, x_mm = np.multiply((down - RADIUS, across - RADIUS), SPACING_MM)
        weight = np.exp(-(((near - hu) / sigma_r) ** 2 + (x_mm / sigma_x) ** 2 + (y_mm / sigma_y) ** 2) / 2)
        total, weights = total + weight * near, weights + weight
    return total / weights


def denoise(folder, source="in", out="out", maps="maps", **options):
    return ldctkit.denoise(folder / source, folder / out, maps=maps and folder / maps, **{**QUICK, **options})


@pytest.fixture(scope="module")
def _finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    body_series(folder / "in")
    denoise(folder)
    return folder


@pytest.fixture
def finished(_finished, tmp_path):
    """A copy of a run with its in, out and maps."""
    return shutil.copytree(_finished, tmp_path / "run")


@pytest.mark.parametrize(
    "options", [{}, {"max_sigma_r_hu": 33.3, "max_sigma_x_mm": 0.7, "max_sigma_y_mm": 0.9}, {"fit": "slice"}], ids=str
)
def test_the_maps_alone_reproduce_what_the_filter_gives_the_safeguards(tmp_path, monkeypatch, options):
    given, finished = {}, Pipeline.finished

    def note_and_finish(pipeline, one, denoised, *more):
        given[one.index] = denoised
        return finished(pipeline, one, denoised, *more)

    monkeypatch.setattr(Pipeline, "finished", note_and_finish)
    body_series(tmp_path / "in", 2)
    denoise(tmp_path, neighbours=False, **options)
    maps, hu = read_maps(tmp_path / "maps"), series_hu(tmp_path / "in")
    filtered = bilateral_in_hu_and_mm(bilateral_in_hu_and_mm(hu, *maps[0]), *maps[1])
    np.testing.assert_allclose([given[0], given[1]], hu + APPLIED_SHARE * (filtered - hu), atol=0.05)
    if "max_sigma_r_hu" in options:
        bounds, most = np.float32(list(options.values())), maps.max(axis=(0, 2, 3, 4))
        assert ((most <= bounds) & (most > 0.999 * bounds)).all()


def test_asking_for_maps_changes_no_byte_of_the_images(finished):
    denoise(finished, out="plain", maps=None)
    assert snapshot(finished / "plain") == snapshot(finished / "out")
    assert len(snapshot(finished / "maps")) == 9
    assert (finished / "maps/sigma_z.nii.gz").is_file()
    assert set(Image.open(finished / "maps/sigma_maps.png").info) <= {"Software", "dpi"}


def test_a_rerun_keeps_the_images_and_makes_only_maps_that_are_missing(finished):
    def times():
        return {path: path.stat().st_mtime_ns for path in files_in(finished)}

    before, maps = times(), snapshot(finished / "maps")
    assert (statuses(denoise(finished)), times()) == (["kept"], before)
    (finished / "maps/sigma_x_stage2.nii.gz").unlink()
    assert (statuses(denoise(finished)), snapshot(finished / "maps")) == (["kept"], maps)
    assert all(time == before[path] for path, time in times().items() if path.suffix == ".dcm")


def test_no_maps_are_passed_off_as_those_of_other_images(finished):
    edit(finished / "out/0002.dcm", RescaleIntercept=1)
    (result,) = denoise(finished, maps="later")
    assert (result.status, snapshot(finished / "later")) == ("failed", {})


def test_other_maps_are_replaced_only_on_request_and_whole(finished):
    with pytest.raises(ldctkit.UsageError, match="another run; add `overwrite`"):
        denoise(finished, out="other", stages=1)
    assert not (finished / "other").exists()
    denoise(finished, stages=1, overwrite=True)
    assert [name for name in snapshot(finished / "maps") if "stage2" in name] == []


def test_maps_go_nowhere_that_would_do_harm(finished):
    body_series(finished / "second", description="second")
    (finished / "link").symlink_to(finished / "in")
    (finished / "theirs").mkdir()
    (finished / "theirs/sigma_r_stage1.nii.gz").write_text("somebody's")
    before = snapshot(finished)
    for options, cause in (
        ({"maps": "in/maps"}, "inside IN"),
        ({"maps": "link"}, "inside IN"),
        ({"maps": "out"}, "inside OUT"),
        ({"maps": "theirs"}, "did not make it"),
        ({"maps": "theirs/sigma_r_stage1.nii.gz"}, "not a folder"),
        ({"source": "second", "out": "new"}, "another series"),
    ):
        with pytest.raises(ldctkit.UsageError, match=cause):
            denoise(finished, overwrite=True, **options)
    with pytest.raises(ldctkit.UsageError, match="toy has none"):
        ldctkit.denoise(finished / "in", finished / "new", maps=finished / "new maps", method=TOY)
    assert statuses(denoise(finished, out="new", maps="new maps", dry_run=True)) == ["planned"]
    assert snapshot(finished) == before


def test_a_single_file_without_noise_has_maps_of_zero_beside_it(tmp_path):
    write_synthetic_series(tmp_path / "in", np.zeros((32, 32)))
    denoise(tmp_path, "in/0001.dcm", "out.dcm", maps=None)
    assert statuses(denoise(tmp_path, "in/0001.dcm", "out.dcm", maps=".")) == ["kept"]
    assert not read_maps(tmp_path).any()


def test_each_stack_of_a_tree_gets_a_folder_and_uneven_ones_a_warning(cli, tmp_path):
    body_series(tmp_path / "in/gap", 4, description="gap")[1].unlink()
    first = pydicom.dcmread(body_series(tmp_path / "in/mixed", 2)[0])
    same_series = {name: first.get(name) for name in ("PatientID", "StudyInstanceUID", "SeriesInstanceUID")}
    for name, attributes in (("stack", same_series), ("series", {})):
        (path,) = body_series(tmp_path / "spare", 1, shape=(48, 48), description=name, **attributes)
        path.rename(tmp_path / "in/mixed" / name)
    options = "--maps", tmp_path / "maps", "--steps", 2, "--stages", 1, "--jobs", 2, "--json"
    run = cli("denoise", tmp_path / "in", tmp_path / "out", *options)

    stacks = [stack for result in json_lines(run) for stack in result["stacks"]]
    folders = {tmp_path / stack["measurements"]["maps"]: stack["slices"] for stack in stacks}
    assert (run.returncode, sorted(folders.values())) == (0, [1, 1, 2, 3])
    assert {path.parent for path in files_in(tmp_path / "maps")} == set(folders)
    assert all(read_maps(folder, stages=1).shape[2] == slices for folder, slices in folders.items())
    (warning,) = run.stderr.splitlines()
    assert warning.startswith(f"warning: {tmp_path}/maps/gap: the slices are unevenly spaced")
    origins = json.loads((tmp_path / "maps/gap/sigma_maps.json").read_text())["slice_origins_lps_mm"]
    assert [z for _, _, z in origins] == [0, 5, 7.5]
