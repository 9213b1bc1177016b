from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pytest

from ldctkit import UsageError
from ldctkit.core.options import as_settings, build_options, option


@dataclass(frozen=True)
class Options:
    radius: int = option(1, "", min=1, max=5)
    share: float = option(0.5, "", above=0)
    fit: Literal["series", "slice"] = option("series", "")
    fast: bool = option(False, "")
    file: Path | None = option(None, "")  # noqa: RUF009
    server: str | None = option(None, "", private=True)


def build(**values):
    return build_options(Options, values, owner="the test")


def test_values_become_the_declared_types():
    options = build(radius=np.int16(5), share=1, file="a", fast=np.True_)
    assert options == Options(5, 1.0, fast=True, file=Path("a").absolute())
    assert (type(options.radius), type(options.share), type(options.fast)) == (int, float, bool)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"radius": 6}, "`radius` must be at least 1 and at most 5, not 6"),
        ({"radius": 10**400}, "`radius` must be at least 1"),
        ({"share": 0}, "`share` must be above 0"),
        ({"share": 10**400}, "`share`"),
        ({"radius": 1.5}, "type int"),
        ({"radius": True}, "type int"),
        ({"radius": None}, "type int"),
        ({"share": float("nan")}, "type float"),
        ({"fast": "no"}, "type bool"),
        ({"fit": "volume"}, "one of series, slice"),
        ({"raduis": 1}, "`raduis` is not an option of the test; its options are: `radius`"),
    ],
)
def test_a_wrong_value_is_refused_by_name(values, message):
    with pytest.raises(UsageError, match=message):
        build(**values)


def test_settings_hold_what_was_changed_and_no_path_or_private_value(tmp_path):
    for name, content in (("Smith", b"1"), ("same", b"1"), ("other", b"2")):
        (tmp_path / name).write_bytes(content)
    settings = as_settings(build(radius=2, share=0.5, file=tmp_path / "Smith", server="ward-7"))
    assert set(settings) == {"radius", "file", "server"}
    assert "Smith" not in str(settings)
    assert "ward" not in str(settings)
    assert as_settings(build(file=tmp_path / "same"))["file"] == settings["file"]
    assert as_settings(build(file=tmp_path / "other"))["file"] != settings["file"]
