import pytest

from ldctkit import __version__
from ldctkit.cli import run
from tests.support.exports import small_series


@pytest.mark.parametrize("arguments", ["--help", "--version", "denoise --help", "inspect ."])
def test_light_commands_load_nothing_heavy(cli, tmp_path, arguments):
    small_series(tmp_path)
    result = cli(*arguments.split(), cwd=tmp_path, env={**cli.environment, "PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 0
    assert "typer" in imported
    assert not imported & {"torch", "numba", "scipy", "SimpleITK", "matplotlib", "distributed"}


def test_version(capsys):
    assert run(["--version"]) == 0
    assert capsys.readouterr().out == f"ldctkit {__version__}\n"


@pytest.mark.parametrize("arguments", ["denoize in out", "denoise in", "inspect /no/such/folder"])
def test_wrong_usage_gets_one_line(capsys, arguments):
    assert run(arguments.split()) == 2
    out, err = capsys.readouterr()
    assert (out, len(err.splitlines())) == ("", 1)


def test_help_is_grouped_by_topic_and_method_and_keeps_its_brackets(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    assert run(["denoise", "-h"]) == 0
    panels = {panel.split(" ─")[0]: panel for panel in capsys.readouterr().out.split("╭─ ")}
    for title, text in (("Denoising", "--strength"), ("Running", "--jobs"), ("Options of f2n", "--stages")):
        assert text in panels[title]
    assert "[at least 1; at most 2; default: 2]" in panels["Options of f2n"]
    assert run(["reader-study", "create", "-h"]) == 0
    assert "[scores or choice; default: scores]" in capsys.readouterr().out


@pytest.mark.parametrize(("typed", "completed"), [("rea", "reader-study"), ("denoise --prev", "--preview")])
def test_the_shell_can_complete_commands_and_options(cli, typed, completed):
    words = {"COMP_WORDS": f"ldctkit {typed}", "COMP_CWORD": str(len(typed.split()))}
    assert cli(env={**cli.environment, "_LDCTKIT_COMPLETE": "complete_bash", **words}).stdout.split() == [completed]


@pytest.mark.parametrize("arguments", ["inspect Łódź", "denoise --help"])
def test_output_that_is_redirected_under_cp1252_loses_no_line(cli, tmp_path, arguments):
    small_series(tmp_path / "Łódź", description="chest")
    environment = {**cli.environment, "PYTHONIOENCODING": "cp1252"}
    result = cli(*arguments.split(), cwd=tmp_path, env=environment, encoding="cp1252")
    assert result.returncode == 0
    assert ("\\u0141ód\\u017a" if "inspect" in arguments else "--strength") in result.stdout
