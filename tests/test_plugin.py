import re
import subprocess
import sys
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pytest

from ldctkit import plugin
from ldctkit.plugin import MethodSpec, Record, check_method, option
from tests.support.command_line import CHECKOUT


@dataclass(frozen=True)
class Options:
    fault: Literal["none", "in place", "chunking", "random", "nan", "shape", "record", "flat"] = option("none", "")


@dataclass(frozen=True)
class ClashingOptions:
    strength: float = option(2.0, "")


@dataclass
class MutableOptions:
    size: int = option(2, "")


class Faulty:
    def __init__(self, options, runtime):
        self.fault = options.fault
        self.record = Record("σ = 2" if self.fault == "record" else "")

    def prepare(self, stack, progress):
        return self

    def apply(self, chunk):
        smooth = chunk.hu + np.clip(np.roll(chunk.hu, 1, axis=2) - chunk.hu, -20, 20) / 2
        if self.fault == "in place":
            chunk.padding[:] = False
        faults = {
            "chunking": (smooth + np.roll(smooth, 1, axis=0)) / 2,
            "random": smooth + np.random.default_rng().normal(0, 5, smooth.shape),
            "nan": smooth * np.nan,
            "shape": smooth[:, 1:],
            "flat": smooth * (1 if chunk.hu.std() else np.nan),
        }
        return faults.get(self.fault, smooth)


SPEC = MethodSpec("faulty", "", f"{__name__}:Faulty", Options)


def test_a_sound_method_passes():
    check_method(SPEC)


@pytest.mark.parametrize(
    ("fault", "rule"),
    [
        ("in place", "must not change the chunk"),
        ("chunking", "must not depend on the chunking"),
        ("random", "same input and seed"),
        ("nan", "not finite"),
        ("shape", "another size"),
        ("record", "ASCII"),
        ("flat", "on 1 slices"),
    ],
)
def test_each_broken_rule_is_named(fault, rule):
    with pytest.raises(AssertionError, match=rule):
        check_method(SPEC, fault=fault)


@pytest.mark.parametrize(("options", "rule"), [(ClashingOptions, "named strength"), (MutableOptions, "frozen")])
def test_options_that_cannot_work_are_named(options, rule):
    with pytest.raises(AssertionError, match=rule):
        check_method(replace(SPEC, options=options))


def test_the_example_passes_and_imports_nothing_heavy():
    code = (
        "import sys, ldctkit_median, ldctkit.plugin\n"
        "assert not {'torch', 'scipy', 'numba', 'cv2', 'pydicom', 'typer'} & set(sys.modules)\n"
        "ldctkit.plugin.check_method(ldctkit_median.SPEC, radius=2, device='cpu')"
    )
    subprocess.run([sys.executable, "-B", "-c", code], cwd=CHECKOUT / "examples/median_plugin", check=True)


def test_the_manual_names_all_that_is_public():
    named = set(re.findall(r"`(\w+)", (CHECKOUT / "docs/plugins.md").read_text(encoding="utf-8")))
    assert set(plugin.__all__) <= named
    assert all(getattr(plugin, name) for name in plugin.__all__)
