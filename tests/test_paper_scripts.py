"""Each script of examples/papers prints its table, here on a phantom and with next to no training."""

import importlib
import sys

import pytest

from ldctkit.io.dicom.synthetic import write_synthetic_series
from ldctkit.metrics.fidelity import psnr
from tests.support.command_line import CHECKOUT
from tests.support.noise import noisy_body, textured_noise

TRAINING = "--work work --steps 1 --width 4 --batch 2 --crop 32 --slices 1"


@pytest.fixture
def table_of(tmp_path, monkeypatch, capsys):
    _, full, spacing_mm = noisy_body((64, 64), 5, sigma_hu=15)
    doses = {"full": full.round(), "low": (full + textured_noise(full.shape, 30, 0.6, seed=1)).round()}
    for name, hu in doses.items():
        write_synthetic_series(tmp_path / "pairs/case" / name, hu, spacing_mm=spacing_mm, description=name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(CHECKOUT / "examples/papers")

    def run(script, arguments):
        monkeypatch.setattr(sys, "argv", [script, *arguments.split(), "--device", "cpu"])
        importlib.import_module(script).main()
        rows = [line[2:-2].split(" | ") for line in capsys.readouterr().out.splitlines() if line.startswith("| ")]
        assert len({len(row) for row in rows}) == 1
        return {row[0]: row[1:] for row in rows[1:]}

    run.doses = doses
    return run


def test_f2n(table_of):
    table = table_of("f2n_table", "pairs --steps 2 --slices 1")
    assert table["Low dose"][0].startswith(f"{psnr(table_of.doses['low'][2], table_of.doses['full'][2]):.2f} dB")
    assert {"As published, two stages", "Our default", "`nlm`"} < set(table)


def test_the_headline_takes_one_case_or_a_folder_of_them(table_of):
    one, several = (table_of("headline_table", f"{folder} --method tv") for folder in ("pairs/case", "pairs"))
    assert one == several and float(one["`tv`"][0].split()[0]) > 0


@pytest.mark.parametrize(
    ("script", "test", "row"),
    [
        ("dncnn_gat_table", "pairs/case/full", "As published, without the transform"),
        ("du_bm3d_table", "pairs/case/full --side 24", "The same without matching"),
        ("aide_table", "pairs", "As published, routed"),
    ],
)
def test_a_learned_method(script, test, row, table_of):
    assert {row, "`gaussian`"} < set(table_of(script, f"pairs/case/full {test} {TRAINING}"))
