import re

import pytest

from tests.support.command_line import CHECKOUT
from tests.support.exports import small_series

EXAMPLES = re.findall(r"```python\n(.*?)```", (CHECKOUT / "docs/python.md").read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("code", EXAMPLES, ids=["folders", "arrays", "reading", "saving"])
def test_the_examples_run(tmp_path, monkeypatch, capsys, code):
    small_series(tmp_path / "export", rows=32)
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(code, names)
    if "denoised" in names:
        assert names["denoised"].std() < 0.8 * names["hu"].std()
    else:
        assert capsys.readouterr().out.startswith(("done export", "export (32, 32)", f"done {tmp_path}"))
