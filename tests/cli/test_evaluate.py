import csv
import json
import socket

import numpy as np
import pytest

from ldctkit.cli.app import run
from tests.support.exports import snapshot
from tests.support.scans import noisy_body, save

pytestmark = pytest.mark.filterwarnings("ignore:Found unknown escape sequence")
NAMED = {"PatientName": "Quixote^Alonso", "PatientID": "MRN-774411"}


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """A test that is 4 HU off its reference, under the patient's name and with a hostile description."""
    root, full = tmp_path_factory.mktemp("Quixote"), noisy_body(10)[:2]
    description = "=1+1 [red]<b>\x1b[2J alonsoQUIXOTE idMRN-774411"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pydicom.config.settings._writing_validation_mode", 0)
        for name, hu in (("test", full + 4), ("full", full)):
            save(root / name, hu, description=description, attributes=NAMED)
    return str(root / "test"), "--reference", str(root / "full")


@pytest.fixture
def evaluate(capsys):
    def call(*arguments, code=0):
        assert run(["evaluate", *map(str, arguments)]) == code, capsys.readouterr().err
        printed = capsys.readouterr()
        return printed.err if code else printed.out

    return call


def strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


@pytest.mark.parametrize(
    ("options", "window"),
    [((), [-160, 240]), (("--preset", "lung"), [-1350, 150]), (("--window", "-2000", "2000"), [-2000, 2000])],
)
def test_json_states_the_window_beside_the_figures(evaluate, pair, options, window):
    document = strict_json(evaluate(*pair, "--metrics", "psnr,ssim", "--json", *options))
    (series,), full = document["series"], noisy_body(10)[:2]
    error = (np.clip(full + 4, *window) - np.clip(full, *window)) / np.ptp(window)
    psnr = series["metrics"]["psnr"]
    assert (series["path"], document["format_version"]) == (pair[0], 1)
    assert document["conventions"]["window_hu"] == window
    assert psnr["mean"] == pytest.approx(np.mean(-10 * np.log10((error**2).mean(axis=(1, 2)))), abs=1e-3)
    assert psnr["ci95"][0] <= psnr["min"] <= psnr["mean"] <= psnr["max"] <= psnr["ci95"][1]
    assert psnr["basis"] == f"{window[0]}..{window[1]} HU, range {np.ptp(window)}"


def test_identical_series_give_valid_json(evaluate, pair):
    document = strict_json(evaluate(pair[2], *pair[1:], "--metrics", "psnr", "--json"))
    assert document["series"][0]["metrics"]["psnr"]["mean"] == "inf"


def test_the_table_shows_figures_and_text_stays_text(evaluate, pair):
    table = evaluate(*pair, "--metrics", "rmse", "--preset", "full", "--label", "[bold]mine")
    for text in ("-1024..3072 HU, range 4096", "RMSE (HU)", "4.00", "[bold]mine"):
        assert text in table
    assert "\x1b" not in table


def test_csv_and_report_name_no_patient_and_no_path(evaluate, pair, tmp_path):
    evaluate(
        *pair, "--metrics", "rmse", "--preset", "full", "--csv", tmp_path / "s.csv", "--report", tmp_path / "r.html"
    )
    for text in map(bytes.decode, snapshot(tmp_path).values()):
        for private in ("quixote", "alonso", "774411", pair[0].lower()):
            assert private not in text.lower()
    with (tmp_path / "s.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["role"] == "test"]
    assert [(row["slice"], row["data_range_hu"]) for row in rows] == [("1", "4096"), ("2", "4096")]
    assert float(rows[0]["rmse"]) == pytest.approx(4, abs=0.02)


@pytest.mark.parametrize("patient", ["Müller^Hans", "ANON^0042"])
def test_free_text_is_passed_on_only_when_asked_for(evaluate, tmp_path, patient):
    facts = {"ConvolutionKernel": "B30f", "KVP": 120, "Exposure": 50, "CTDIvol": 3.4}
    named = {"SpecificCharacterSet": "ISO_IR 100", "PatientName": patient, "ProtocolName": "MULLER", **facts}
    scan = save(tmp_path / "scan", noisy_body(10)[:1], description="=MULLER <b>", attributes=named)
    files = "--csv", tmp_path / "s.csv", "--report", tmp_path / "r.html", "--overwrite"
    printed = evaluate(scan, "--metrics", "noise", *files)
    assert f"The report is at {tmp_path / 'r.html'}" in printed
    for text in (printed, *(path.read_text("utf-8") for path in files[1:4:2])):
        assert "B30f, 1 mm, 120 kVp, 50 mAs, CTDIvol 3.4 mGy" in text
        assert "MULLER" not in text
    evaluate(scan, "--metrics", "noise", "--descriptions", *files)
    assert "'=MULLER <b>" in files[1].read_text("utf-8")
    assert "=MULLER &lt;b&gt;" in files[3].read_text("utf-8")


@pytest.mark.parametrize("option", ["--report", "--csv"])
def test_a_full_disk_leaves_the_earlier_file_whole_and_names_it(evaluate, pair, tmp_path, option):
    resource = pytest.importorskip("resource")
    (tmp_path / "earlier").write_text("mine")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    arguments = *pair, "--metrics", "psnr", option, tmp_path / "earlier", "--overwrite"
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        message = evaluate(*arguments, code=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert f"cannot write {tmp_path / 'earlier'}" in message
    assert snapshot(tmp_path) == {"earlier": b"mine"}


def test_outputs_replace_nothing_unasked_and_never_a_scan(evaluate, pair, tmp_path):
    options = *pair, "--metrics", "psnr"
    (tmp_path / "s.csv").write_text("mine")
    save(tmp_path, np.zeros((2, 16, 16)))
    save(tmp_path / "other", np.zeros((16, 16)), attributes={"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]})
    before = snapshot(tmp_path)
    assert "--overwrite" in evaluate(*options, "--csv", tmp_path / "s.csv", code=2)
    for name in ("0001.dcm", "other/0001.dcm"):
        assert "never replaced" in evaluate(*options, "--report", tmp_path / name, "--overwrite", code=2)
    assert "two outputs" in evaluate(*options, "--csv", tmp_path / "x", "--report", tmp_path / "x", code=2)
    assert "not a folder" in evaluate(*options, "--csv", tmp_path / "absent/x", code=2)
    assert snapshot(tmp_path) == before
    evaluate(*options, "--csv", tmp_path / "s.csv", "--overwrite")
    assert "psnr" in (tmp_path / "s.csv").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (("--window", "240", "-160"), "LOW below HIGH"),
        (("--window", "0", "80", "--preset", "brain"), "not both"),
        (("--preset", "bone"), "soft, lung, brain, full"),
        (("--window", "-1e300", "1e300"), "from -100000 to 100000 HU"),
        (("--window", "0", "1e-300"), "LOW below HIGH"),
        (("--seed", "9" * 30), "--seed must be"),
        (("--strength", "0.5"), "--probe"),
        (("--input", "{test}", "--probe", "none"), "no method 'none'"),
        (("--cnr", "1,2", "3,4"), "X,Y,RADIUS"),
    ],
)
def test_wrong_usage_gets_one_line(evaluate, pair, options, named):
    (line,) = evaluate(*pair, *(option.format(test=pair[0]) for option in options), code=2).splitlines()
    assert named in line


def test_a_mismatch_fails_by_name(evaluate, pair, tmp_path):
    (line,) = evaluate(save(tmp_path, noisy_body(5)[:1]), *pair[1:], code=1).splitlines()
    assert str(tmp_path) in line and "lacks 1 of" in line


def test_without_weights_the_rest_comes_unless_fid_was_asked_for(cli, pair, tmp_path):
    with socket.socket() as unanswering:
        unanswering.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{unanswering.getsockname()[1]}", "HF_HUB_CACHE": str(tmp_path)}
        environment = cli.environment | hub | {"no_proxy": "127.0.0.1", "PYTHONPROFILEIMPORTTIME": "1"}
        default = cli("evaluate", *pair, "--json", "--report", tmp_path / "r.html", env=environment)
        asked = cli("evaluate", *pair, "--metrics", "psnr,kid", env=environment)
    (series,) = strict_json(default.stdout)["series"]
    assert {"psnr", "niqe"} <= series["metrics"].keys()
    assert "could not be had" in series["missing"]["fid"]
    assert "could not be had" in (tmp_path / "r.html").read_text("utf-8")
    assert "| torch\n" not in default.stderr.replace("  ", "")
    assert (asked.returncode, asked.stdout) == (1, "")
    assert "--inception-weights" in asked.stderr
