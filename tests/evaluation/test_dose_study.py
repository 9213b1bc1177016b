import csv
import io
import json
import math
from dataclasses import replace

import numpy as np
import pytest

import ldctkit
from ldctkit.cli.app import run
from ldctkit.core.options import file_hash
from ldctkit.evaluation.dose_study.options import DoseStudyOptions
from ldctkit.evaluation.dose_study.patient import Design, study_stack
from ldctkit.evaluation.dose_study.results import Figures, Point
from ldctkit.evaluation.dose_study.study import DoseStudy
from ldctkit.evaluation.dose_study.verdicts import judge
from ldctkit.io.arrays import ArrayStack
from ldctkit.io.dicom.synthetic import write_synthetic_series
from ldctkit.io.series import ScanProtocol
from ldctkit.methods.denoising import Denoise
from ldctkit.metrics.detectability import READINGS, Estimate
from ldctkit.physics.lesions import PRESETS, Task
from tests.support.command_line import CHECKOUT
from tests.support.exports import files_in
from tests.support.methods import TOY
from tests.support.observers import SPACING_MM, THICKNESS_MM, Blur, expected_d_prime, water

LIVER, STONE = PRESETS["liver"], PRESETS["stone"]
DOSES = (1.0, 0.75, 0.5, 0.25)


def study_of(hu, methods=(), doses=DOSES, tasks=(LIVER, STONE), step_mm=THICKNESS_MM):
    design = Design(doses, dict(methods), tasks)
    patient, _ = study_stack(ArrayStack(hu, SPACING_MM, step_mm), ScanProtocol(), design)
    return DoseStudy((patient,), 0.05, 0, {})


@pytest.mark.parametrize("texture", ["ramp", "white"])
def test_in_a_uniform_phantom_d_prime_is_the_closed_form_times_the_root_of_the_dose(texture):
    for point in study_of(water((24, 224, 224), texture), doses=(1.0, 0.5, 0.25)).points:
        if point.method == "none":
            assert point.contrast_kept == pytest.approx(1, abs=1e-3)
            assert point.figures.noise_hu == pytest.approx(20 / math.sqrt(point.dose), rel=0.04)
            for reading, found in point.d_primes.items():
                expected = expected_d_prime(point.task, reading, texture) * math.sqrt(point.dose)
                assert found.value == pytest.approx(expected, rel=0.05), (point.task, point.dose, reading)


def test_a_blur_and_a_method_that_changes_nothing_are_credited_with_no_saving():
    methods = {"same": Blur(0), "blur": Blur(1.5), "wide blur": Blur(4), "blur in 3D": Blur(2, along_z=True)}
    methods["plugin with the neighbours"] = Denoise.create(TOY, effect="none", device="cpu")
    study = study_of(water((14, 160, 160)), methods, doses=(1.0, 0.85, 0.75), step_mm=1)
    for verdict in study.verdicts:
        assert (verdict.dose, verdict.credited) == (None, dict.fromkeys(methods))
        assert "no dose saving is shown" in verdict.sentence
    routine, thicker = study.points[:2]
    assert thicker.figures.noise_hu == pytest.approx(20 * math.sqrt(1.5) / 2, rel=0.05)
    assert thicker.d_primes[READINGS[1]].value > 1.4 * routine.d_primes[READINGS[1]].value
    assert thicker.weakest(routine)[1].value < 1.02


def test_a_method_that_really_removes_noise_is_credited():
    hu = water((12, 160, 160))

    class Oracle:
        """Knows the noise, and leaves 60 % of it."""

        def prepare(self, stack, progress):
            self.noise, self.record = stack, Blur(0).prepare(stack, progress).record
            return self

        def apply(self, chunk):
            return chunk.hu - 0.4 * self.noise.read(chunk.indices).hu

    (verdict,) = study_of(hu, {"oracle": Oracle()}, tasks=(Task.of(6, -10),)).verdicts
    assert (verdict.dose, verdict.method, verdict.credited) == (0.5, "oracle", {"oracle": 0.5})
    assert verdict.dose_ci95[0] < (0.6 * 0.95) ** 2 < verdict.dose_ci95[1] < 0.4


def made_up_points(d_prime_by_method, spread=0.01):
    """Each function takes a dose and a reading."""
    wobble = spread * np.random.default_rng(0).standard_normal(10)
    points = []
    for dose in DOSES:
        for method, d_prime in {"none": lambda dose, _: dose**0.5, **d_prime_by_method}.items():
            scatter = (wobble - wobble.mean()) * (dose < 1)
            d_primes = {reading: Estimate(tuple(math.log(d_prime(dose, reading)) + scatter)) for reading in READINGS}
            points.append(Point(LIVER, dose, method, d_primes, 1.0, Figures(10, 0.3, 0, 30, 0.9)))
            if method == "none":
                points.append(replace(points[-1], method="thicker-slices"))
    return points


def test_a_saving_is_given_as_ctdivol_and_rests_on_the_least_favourable_reading():
    def gains(dose, reading):
        return dose**0.5 * (1.15 if reading.neighbours else 2)

    verdict = judge(made_up_points({"net": gains}), 0.05, 12.0)
    assert (verdict.dose, verdict.ctdivol_mgy, verdict.reading.neighbours) == (0.75, 9.0, True)
    assert "down to 75 % of the dose (CTDIvol 9 mGy instead of 12) with net, where it is 100 %" in verdict.sentence


def test_a_wider_margin_is_met_without_denoising_and_then_credits_no_method():
    verdict = judge(made_up_points({"same": lambda dose, _: dose**0.5}), 0.2, None)
    assert (verdict.dose, verdict.method, verdict.credited) == (0.75, "none", {"same": None})


@pytest.mark.parametrize(
    ("methods", "spread", "words"),
    [
        ({"net": lambda dose, _: 1.15 * dose**0.5}, 0.3, "does not rule out"),
        ({"net": lambda dose, _: 1.11 * dose**0.5}, 0.001, "a plain blur"),
        ({"net": lambda dose, _: 0.9 if dose == 0.75 else 1}, 0.01, "a loss of more"),
        ({"none": lambda dose, _: dose**0.02, "net": lambda dose, _: 1.2}, 0.01, "anatomy hides"),
        ({"none": lambda dose, _: 20 * dose**0.5, "net": lambda dose, _: 30 * dose**0.5}, 0.01, "of about -5 HU"),
    ],
    ids=["too uncertain", "within a blur's gain", "a higher dose fails", "anatomy, not noise", "obvious lesion"],
)
def test_a_doubtful_saving_is_not_shown(methods, spread, words):
    verdict = judge(made_up_points(methods, spread), 0.05, None)
    assert (verdict.dose, verdict.credited) == (None, {"net": None})
    assert words in verdict.sentence


def write_patient(folder, seed, *, slices=6, patient="", **attributes):
    attributes = {"PatientID": patient or f"ID{seed}", "PatientName": "Smith^Ann", "CTDIvol": 10.0 + seed, **attributes}
    hu = 50 + (1 + seed / 5) * water((slices, 128, 128), seed=seed)
    write_synthetic_series(folder, hu, description=f"Smith {folder.name}", attributes=attributes)


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    root = tmp_path_factory.mktemp("Smith")
    for seed in range(3):
        write_patient(root / f"p{seed}", seed, ConvolutionKernel=["I30f", "3"] if seed else "B30f")
    write_patient(root / "p0-short", 0, slices=3)
    return root


def test_a_cohort_has_intervals_over_its_patients_and_the_same_result_with_jobs(cohort):
    study = ldctkit.dose_study(cohort, doses=0.5, method=TOY, lesion="liver", effect="none", device="cpu")
    own = [patient.points[0].d_prime.value for patient in study.patients]
    reach = 4.303 * np.log(own).std(ddof=1) / math.sqrt(3)
    assert study.points[0].d_prime.ci95 == pytest.approx(np.exp(np.log(own).mean() + np.array([-reach, reach])), 1e-3)
    assert len(study.skipped) == 1
    assert "p0-short" in study.skipped[0]
    assert study.limits[0].startswith("2 of the 3 scans have iterative reconstruction")
    assert study.records()[3]["ctdivol_mgy"] == pytest.approx(5.5)
    assert "<table" in study._repr_html_()
    side_by_side = ldctkit.dose_study(cohort, doses="50%", method="none", lesion="liver", jobs=2)
    assert [row["d_prime"] for row in side_by_side.records()] == pytest.approx(
        [row["d_prime"] for row in study.records() if row["method"] != "toy"]
    )


def test_the_command_prints_json_and_writes_files_that_name_no_patient(cohort, tmp_path, capsys):
    report, table = tmp_path / "study.html", tmp_path / "study.csv"
    arguments = ["dose-study", str(cohort / "p1"), "-m", "none", "--report", str(report), "--csv", str(table)]
    assert run([*arguments, "--json"]) == 0
    document = json.loads(capsys.readouterr().out)
    places = [(point["task"], point["dose"], point["method"]) for point in document["points"]]
    assert places == [(t, d, m) for t in ("liver", "stone") for d in DOSES for m in ("none", "thicker-slices")]
    assert all(point["ci95"][0] < point["d_prime"] < point["ci95"][1] for point in document["points"])
    rows = list(csv.DictReader(io.StringIO(table.read_text(encoding="utf-8"))))
    assert [float(row["d_prime"]) for row in rows] == pytest.approx([p["d_prime"] for p in document["points"]], 1e-6)
    page = report.read_text(encoding="utf-8")
    for sentence in (*(verdict["sentence"] for verdict in document["verdicts"]), "does not hold well"):
        assert sentence in page.replace("\u00a0", " ")
    assert page.count("data:image/png") == len(places)
    assert "Smith" not in page + table.read_text(encoding="utf-8")
    assert run(arguments) == 2
    assert "--overwrite" in capsys.readouterr().err


def test_weights_are_tested_with_their_own_method(cohort):
    weights = CHECKOUT / "tests/weights/stored/dncnn-gat-v1.safetensors"
    study = ldctkit.dose_study(cohort / "p0", doses=0.5, weights=weights, lesion="liver", strength=0.5, device="cpu")
    assert [point.method for point in study.points[:4]] == ["none", "thicker-slices", "dncnn-gat", "none"]
    assert f"weights={file_hash(weights)}" in study.settings["dncnn-gat"]
    assert "strength=0.5" in study.methods_paragraph


def test_simulate_says_that_it_does_not_hold_for_an_iterative_scan(cohort, tmp_path):
    (plain,), (iterative,) = (ldctkit.simulate(cohort / name, tmp_path / name) for name in ("p0", "p1"))
    assert plain.notes == ()
    assert iterative.notes == ("the scan has iterative reconstruction, for which the simulation does not hold well",)


def test_a_scan_that_fails_leaves_the_others_and_is_named(tmp_path, capsys):
    write_patient(tmp_path / "good", 0), write_patient(tmp_path / "cut", 1)
    write_synthetic_series(tmp_path / "small", water((3, 24, 24)), attributes={"PatientID": "3"})
    damaged = files_in(tmp_path / "cut")[0]
    damaged.write_bytes(damaged.read_bytes()[:-500])
    assert run(["dose-study", str(tmp_path), "-m", "none", "--doses", "0.5", "--lesion", "5,-20"]) == 1
    printed = capsys.readouterr()
    assert "For 5 mm, -20 HU, no dose saving is shown" in printed.out
    assert "2 more series could not be studied" in printed.out
    assert "cut" in printed.err
    assert "too little even tissue" in printed.err


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"doses": "50,25"}, "`doses` takes fractions"),
        ({"doses": "0,5"}, "`doses` takes fractions"),
        ({"doses": [math.nan]}, "`doses` takes fractions"),
        ({"doses": 1}, "below 1"),
        ({"margin": 5}, "`margin` must be"),
        ({"lesion": "spleen"}, "`lesion` takes"),
        ({"method": "nope"}, "there is no method"),
        ({"method": TOY, "radius": 2}, "`radius` is not an option"),
        ({"method": "none", "seed": -1}, "`seed`"),
    ],
)
def test_a_wrong_request_is_refused_before_any_scan_is_read(keywords, cause):
    with pytest.raises(ldctkit.UsageError, match=cause):
        ldctkit.dose_study("nowhere", **keywords)


def test_doses_are_read_as_users_type_them():
    assert DoseStudyOptions(doses=("25 %, 0.5", "1,.75,0.5")).fractions == DOSES
