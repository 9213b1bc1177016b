"""Run the manual's commands, page by page, on a small phantom. Blocks marked `sh` run; others need servers or pip."""

import re
import shlex
import shutil

import pytest

import ldctkit
from ldctkit.batch.options import BatchOptions
from ldctkit.cli.app import run
from ldctkit.io.dicom.synthetic import write_synthetic_series
from ldctkit.methods import f2n
from ldctkit.methods.denoising import Denoise
from ldctkit.physics.phantoms import body_phantom
from ldctkit.tuning.session import TuningSession
from tests.support.command_line import CHECKOUT

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]
# These name a server, or places in a particular scan. Other tests cover them.
ELSEWHERE = re.compile(r"^ldctkit (tune|demo|view|reader-study serve)|--scheduler|--cnr|--mtf-wire|--tac|--phantom")


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    lines = [line for block in blocks for line in block.splitlines() if line.startswith("ldctkit ")]
    return [line for line in lines if not ELSEWHERE.search(line)]


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    root, phantom = tmp_path_factory.mktemp("manual"), body_phantom((400, 400), 4)
    hu = ldctkit.simulate_array(phantom.hu, noise_hu=12, spacing_mm=phantom.spacing_mm)
    write_synthetic_series(root / "full", hu, spacing_mm=phantom.spacing_mm)
    ldctkit.simulate(root / "full", root / "low")
    for copy, source in (("export", "low"), ("routine", "full")):
        shutil.copytree(root / source, root / copy)
    session = TuningSession(str(root / "low"), str(root / "unused"), Denoise.create(f2n.SPEC, steps=2), BatchOptions())
    (root / "f2n.recipe").write_bytes(session.recipe(session.edits))
    return root


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_a_pages_commands_run(page, scans, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(scans, tmp_path / "work"))
    if page.name == "evaluate.md":
        for out, method in (("out", "dncnn-gat"), ("f2n", "f2n"), ("aide", "aide")):
            ldctkit.denoise("low", out, method=method)
    if page.name == "reader-study.md":  # in place of the demo's scans
        ldctkit.denoise("low", "demo/denoised", steps=2)
        for name, scan in (("low-dose", "low"), ("routine-dose", "full")):
            shutil.copytree(scan, f"demo/{name}")
    for line in commands(page):
        arguments = shlex.split(line.partition(">")[0], comments=True)[1:]
        if "--steps" in arguments:
            arguments[arguments.index("--steps") + 1] = "3"
        elif arguments[0] == "train":
            arguments += ["--steps", "3"]
        if arguments[0] == "denoise":
            shutil.rmtree(arguments[2], ignore_errors=True)
        assert run(arguments) == 0, f"{line}: {capsys.readouterr().err}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text(encoding="utf-8")):
        name, _, anchor = target.partition("#")
        path = page.parent / name if name else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], target
