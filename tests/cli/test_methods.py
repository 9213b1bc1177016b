import json

from tests.support.command_line import CommandLine

BASELINES = ["gaussian", "nlm", "tv"]


def test_plugins_are_listed_with_their_options_and_a_broken_one_says_why(tmp_path):
    cli = CommandLine(tmp_path)
    with (tmp_path / "toy-0.dist-info/entry_points.txt").open("a") as file:
        file.write("broken = no_such_package:SPEC\n")
    report = json.loads(cli("methods", "--json").stdout)
    methods = {method["name"]: method for method in report["methods"]}
    assert methods["toy"]["options"]["--effect"].endswith("[none or blur or checker; default: blur]")
    assert not methods["broken"]["available"]
    assert "no_such_package" in methods["broken"]["summary"]
    assert [name for name, method in methods.items() if method.get("baseline")] == list(methods)[-3:] == BASELINES
    assert report["devices"][-1] == "cpu"


def test_help_shows_a_plugins_options(cli):
    assert "--size-hu" in cli("denoise", "--help").stdout
