import pytest
from PIL import Image

from ldctkit import evaluate
from ldctkit.cli.app import run
from tests.support.exports import files_in, validator_errors


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo") / "new"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("socket.socket.connect", lambda *_: pytest.fail("the demo went online"))
        assert run(["demo", str(folder), "--device", "cpu"]) == 0
    return folder


def test_the_demo_lowers_the_dose_and_wins_quality_back(demo):
    folders = {"input": demo / "low-dose", "reference": demo / "routine-dose"}
    scores = evaluate(demo / "denoised", **folders, metrics="psnr,noise,bias").scores
    assert scores["input"]["noise_hu"].mean / scores["reference"]["noise_hu"].mean == pytest.approx(2, rel=0.15)
    assert scores["f2n"]["psnr"].mean > scores["input"]["psnr"].mean + 3
    assert abs(scores["f2n"]["bias_soft_tissue_hu"].mean) < 1


def test_the_demo_ends_with_a_picture_and_a_report(demo):
    report = (demo / "report.html").read_text("utf-8")
    assert "Inserted lesions" in report
    assert "The average HU of each tissue is kept" in report
    assert Image.open(demo / "before-after.png").width > 3 * 512
    assert len(list(demo.iterdir())) == 6


def test_its_images_are_valid_dicom(demo):
    for series in ("routine-dose", "low-dose", "denoised"):
        assert not validator_errors(files_in(demo / series)[0])


def test_the_perfusion_demo_shows_the_phantoms_time_curves(tmp_path, monkeypatch):
    monkeypatch.setattr("ldctkit.demo._FRAMES", 12)
    assert run(["demo", str(tmp_path), "--perfusion", "--device", "cpu"]) == 0
    report = (tmp_path / "perfusion/report.html").read_text("utf-8")
    assert "Curve 3: attenuation over time" in report
    scores = evaluate(tmp_path / "perfusion/denoised", metrics="tac", tac="219,170,15").scores["f2n"]
    figures = [scores[f"tac_{name}"].mean for name in ("baseline_hu", "peak_hu", "time_to_peak")]
    assert figures == pytest.approx([40, 390, 12], rel=0.1)  # of the left ventricle
