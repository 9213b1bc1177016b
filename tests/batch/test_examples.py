import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.command_line import CHECKOUT
from tests.support.exports import edit, files_in, small_series


def test_the_shell_loop_goes_on_past_a_bad_study(cli, tmp_path):
    edit(small_series(tmp_path / "exports/a bad one")[0], PixelData=None)
    small_series(tmp_path / "exports/b")
    small_series(tmp_path / "c")
    shutil.make_archive(tmp_path / "exports/c", "zip", tmp_path / "c")
    command = [CHECKOUT / "examples/denoise_each_study.sh", "exports", "out", "logs", "-m", "toy", "--device", "cpu"]
    environment = {**cli.environment, "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.defpath])}
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (1, "finished: b\nfinished: c.zip\n")
    assert [path.parent.name for path in files_in(tmp_path / "out")] == [*"bbbccc"]
    assert len(files_in(tmp_path / "logs")) == 3
