from ldctkit import evaluate
from ldctkit.cli.app import run
from tests.support.scans import ct_noise, save


def test_a_model_of_ones_own_is_saved_reused_and_names_no_patient(tmp_path, capsys):
    model, shape = tmp_path / "mine.safetensors", (3, 320, 320)
    routine = save(tmp_path / "Quixote", ct_noise(shape, 8), attributes={"PatientName": "Quixote"})
    assert run(["fit-niqe", str(routine), "--out", str(model)]) == 0
    assert "300 patches" in capsys.readouterr().out
    assert b"Quixote" not in model.read_bytes()
    assert run(["fit-niqe", str(routine), "--out", str(model)]) == 2

    tests = [save(tmp_path / str(hu), ct_noise(shape, hu, seed=1)) for hu in (8, 24)]
    result = evaluate(*tests, labels=["alike", "noisier"], metrics="niqe", niqe_model=model)
    assert result.scores["alike"]["niqe"].mean < 1.5 < result.scores["noisier"]["niqe"].mean
    assert "your own model" in result.conventions["NIQE"]

    model.write_bytes(model.read_bytes()[:-9])
    assert run(["evaluate", str(routine), "--niqe-model", str(model)]) == 1
    assert "damaged" in capsys.readouterr().err
