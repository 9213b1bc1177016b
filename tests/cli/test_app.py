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
