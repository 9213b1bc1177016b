"""ldctkit demo"""

from pathlib import Path
from typing import Annotated

import typer

from ldctkit.cli.common import Device, Quiet
from ldctkit.cli.console import plain, show


def demo(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where the files go.")] = Path("demo"),
    perfusion: Annotated[
        bool, typer.Option("--perfusion", help="Show a heart over time instead, in DIR/perfusion.")
    ] = False,
    device: Device = "auto",
    quiet: Quiet = False,
) -> None:
    """Simulate a low-dose scan of a phantom, denoise it, and write a picture and a report. Works offline."""
    from ldctkit import demo as run
    from ldctkit.cli.evaluate import show_findings
    from ldctkit.cli.progress import ProgressDisplay

    if perfusion:
        folder /= run.PERFUSION
    with ProgressDisplay(quiet) as progress:
        evaluation = run.run_demo(folder, perfusion=perfusion, device=device, progress=progress)
    outputs = {
        run.ROUTINE: f"a {'perfusion' if perfusion else 'body'} phantom at routine dose, as DICOM",
        run.LOW: f"the same after `ldctkit simulate --dose {run.DOSE}`",
        run.DENOISED: "that after `ldctkit denoise --method f2n`",
        run.PICTURE: "one slice of each",
        run.REPORT: "the report of `ldctkit evaluate`; open it in a browser",
    }
    paths = [plain(folder / name) for name in outputs]
    show(*(f"{path:{max(map(len, paths))}}  {words}" for path, words in zip(paths, outputs.values(), strict=True)))
    show_findings(evaluation)
