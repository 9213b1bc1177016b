import pytest

from ldctkit import UsageError
from ldctkit.demo import replacing_earlier_demo
from tests.support.exports import snapshot

NAMES = ["series/1.dcm", "report.html"]


def make(folder, content, error=None):
    with replacing_earlier_demo(folder, NAMES) as scratch:
        (scratch / "series").mkdir()
        for name in NAMES:
            (scratch / name).write_text(content + name)
        if error:
            raise error


def test_a_rerun_replaces_its_own_files_and_leaves_others(tmp_path):
    make(tmp_path, "first ")
    (tmp_path / "series/mine.dcm").write_text("mine")
    make(tmp_path, "second ")
    make(tmp_path, "third ")
    assert [(tmp_path / name).read_text() for name in NAMES] == [f"third {name}" for name in NAMES]
    assert (tmp_path / "series/mine.dcm").read_text() == "mine"


@pytest.mark.parametrize("name", NAMES)
def test_a_file_that_the_user_changed_is_not_replaced(tmp_path, name):
    make(tmp_path, "first ")
    (tmp_path / name).write_text("mine")
    before = snapshot(tmp_path)
    with pytest.raises(UsageError, match="would be lost"):
        make(tmp_path, "second ")
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(("name", "folder"), [("report.html", "."), ("series", "."), ("file", "file")])
def test_a_file_in_the_way_is_refused(tmp_path, name, folder):
    (tmp_path / name).write_text("mine")
    with pytest.raises(UsageError, match="name another folder"):
        make(tmp_path / folder, "first ")
    assert snapshot(tmp_path) == {name: b"mine"}


def test_an_interrupted_run_leaves_the_earlier_demo(tmp_path):
    make(tmp_path, "first ")
    before = snapshot(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        make(tmp_path, "second ", KeyboardInterrupt)
    assert snapshot(tmp_path) == before
