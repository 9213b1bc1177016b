from pathlib import Path

import pytest

from tests.support.command_line import CommandLine
from tests.support.exports import program


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real CT scans that lies beside the checkout, where there is one."""
    path = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not path.is_dir():
        pytest.skip("the real CT scans are not beside this checkout")
    return path


@pytest.fixture(scope="session")
def cli(tmp_path_factory):
    """`cli("inspect", folder)` runs the command in a new process, and fails on a traceback."""
    return CommandLine(tmp_path_factory.mktemp("plugins"))


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium."""
    from playwright.sync_api import sync_playwright

    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
