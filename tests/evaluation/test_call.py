"""`ldctkit.evaluate` from Python."""

import inspect
import re

import nibabel
import numpy as np
import pytest

import ldctkit
from ldctkit import LdctkitError, evaluate
from ldctkit.cli.app import run
from ldctkit.core.transformed import TransformedStack
from ldctkit.evaluation import measures
from ldctkit.evaluation.metric import Metric
from ldctkit.evaluation.results import Figure
from ldctkit.io import whole_files
from ldctkit.methods.denoising import Denoise
from tests.support.methods import TOY


def test_every_option_of_the_command_is_a_documented_keyword(capsys):
    run(["evaluate", "--help"])
    flags = set(re.findall(r"--([a-z][a-z-]+)", capsys.readouterr().out)) - {"help", "json", "quiet"}
    keywords = inspect.signature(evaluate).parameters
    assert {"report", "probe", "preset", "tac"} <= flags
    assert {flag.removeprefix("no-").replace("-", "_") for flag in flags} <= keywords.keys()
    assert all(f"{name}: " in evaluate.__doc__ for name in keywords)


def test_paths_stacks_and_arrays_score_alike(scans, versions):
    stack = ldctkit.read_export(scans / "full").series[0].stacks[0]
    expected = evaluate(scans / "blur", reference=scans / "full", metrics="psnr", preset="lung").records()
    for test, reference in [
        (versions["blur"], scans / "full"),
        (versions["blur"], stack),
        (str(scans / "blur"), versions["full"]),
        (versions["blur"], versions["full"]),
    ]:
        assert evaluate(test, reference=reference, metrics="psnr", window="lung").records() == expected
    with pytest.raises(LdctkitError, match="test does not match"):
        evaluate(versions["blur"][:2], reference=stack)


def test_a_stack_that_is_denoised_on_demand_needs_no_files(scans):
    low = ldctkit.read_export(scans / "low").series[0].stacks[0]
    lazy = TransformedStack.of(low, Denoise.create(TOY, device="cpu"))
    scores = evaluate(lazy, lazy.read().hu, label=["lazy", "array"], input=low, metrics="noise").scores
    assert scores["lazy"] == scores["array"] != scores["input"]


def test_results_are_plain_records_a_table_and_files(versions, tmp_path):
    files = {"report": tmp_path / "r.html", "csv": str(tmp_path / "s.csv")}
    result = evaluate(versions["low"], label="<b>", metrics="noise", cnr=((65, 112, 4), "80,95,8"), **files)
    (row,) = result.records()
    assert row == {"series": 1, "label": "<b>", "role": "test", "noise_hu": row["noise_hu"], "cnr": row["cnr"]}
    assert np.median([each["noise_hu"] for each in result.slice_records()]) == pytest.approx(row["noise_hu"])
    assert "<td>&lt;b&gt;</td>" in result._repr_html_()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["r.html", "s.csv"]


def test_a_new_metric_is_one_object(versions, monkeypatch):
    class Brightest(Metric):
        names = ("max",)
        figures = (Figure("max_hu", "max", "Brightest pixel", "HU"),)

        def score_slice(self, images):
            return {scan.label: {"max_hu": hu.max()} for scan, hu in images.hu.items()}

    monkeypatch.setattr(measures, "METRICS", (*measures.METRICS, Brightest))
    (row,) = evaluate(versions["low"], metrics="max").records()
    assert row["max_hu"] == pytest.approx(versions["low"].max(axis=(1, 2)).mean())


def test_eight_volumes_and_a_reference_are_each_decoded_once(tmp_path, monkeypatch):
    paths, decoded, remembered = [tmp_path / f"{number}.nii.gz" for number in range(9)], [], whole_files.remembered
    for number, path in enumerate(paths):
        hu = np.random.default_rng(number).normal(0, 20, (32, 32, 40))
        nibabel.save(nibabel.Nifti1Image(hu.astype(np.int16), np.eye(4)), path)

    def counting(file, decode):
        return remembered(file, lambda: (decoded.append(file), decode())[1])

    monkeypatch.setattr("ldctkit.io.volumes.file.remembered", counting)
    evaluate(*paths[1:], reference=paths[0], metrics="psnr,noise,nps")
    assert len(decoded) == 9
