import json

from ldctkit.cli import run
from tests.support.exports import edit, small_series


def test_it_shows_stacks_gaps_and_what_is_skipped(tmp_path, capsys):
    paths = small_series(tmp_path, 6, description="Liver")
    paths[2].unlink()
    edit(paths[5], ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    assert run(["inspect", str(tmp_path)]) == 0
    title, _, _, stack, gap, skipped, total = capsys.readouterr().out.splitlines()
    assert "note: 1 gap in its slices" in gap
    assert title == f'series  {tmp_path} "Liver"'
    assert stack.strip() == "axial: 4 slices, 24 x 32, pixels 0.7 x 0.7 mm, 1 mm thick, 1 to 2 mm apart (uneven), 1 gap"
    assert skipped == f"skipped {paths[5]} (1 file): a localizer"
    assert total == "1 series with 4 slices, 1 file skipped, 0 failed"


def test_a_damaged_series_is_exit_code_1(tmp_path, capsys):
    small_series(tmp_path / "a")
    edit(small_series(tmp_path / "b")[0], PixelData=None)
    assert run(["inspect", str(tmp_path), "--json"]) == 1
    report = json.loads(capsys.readouterr().out)
    assert [series["description"] for series in report["series"]] == ["a"]
    assert report["failed"][0]["reason"].startswith("b/0001.dcm: truncated")
