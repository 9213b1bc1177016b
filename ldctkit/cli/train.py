"""ldctkit train"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ldctkit.cli.common import Json, Quiet
from ldctkit.cli.console import console, plain, show, show_json, warn
from ldctkit.cli.options import with_method_options, with_options
from ldctkit.training.request import TrainingRequest

if TYPE_CHECKING:
    from ldctkit.cli.progress import ProgressDisplay
    from ldctkit.training.trainer import TrainingStatus


@with_method_options("method_options", lambda spec: spec.training_options)
@with_options("options", TrainingRequest)
def train(
    *,
    full_dose: Annotated[Path, typer.Argument(metavar="FULL_DOSE", help="A folder tree of routine-dose CT.")],
    method: Annotated[str, typer.Option("--method", "-m", metavar="NAME", help="A learned method.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The weight file to write, such as model.safetensors.")],
    options: dict[str, Any],
    json: Json = False,
    quiet: Quiet = False,
    method_options: dict[str, Any],
) -> None:
    """Train or fine-tune a learned method on your own scans."""
    request = TrainingRequest(full_dose, method, out, method_options=method_options, **options)

    from ldctkit.cli.progress import ProgressDisplay
    from ldctkit.training.run import train as run

    try:
        with ProgressDisplay(quiet) as display:
            view = _View(display, quiet)
            model = run(request, display, view.watch, view.announce)
    except KeyboardInterrupt:
        if request.checkpoint.exists():
            warn("interrupted; repeat the command with --resume to continue")
        raise
    if json:
        show_json({"weights": request.out, "plot": request.plot, "method": model.method, **asdict(model.card)})
    elif not quiet:
        lines = [*model.card.lines(), ("weights", str(request.out)), ("loss plot", str(request.plot))]
        show(*(plain(f"{name}: {text}") for name, text in lines))


class _View:
    """A bar on a terminal; in a log, a line for each validation."""

    def __init__(self, display: "ProgressDisplay", quiet: bool) -> None:
        self._display, self._quiet = display, quiet
        self._to_log = not console(stderr=True).is_interactive
        self._last: object = None

    def announce(self, line: str) -> None:
        if not self._quiet:
            with self._display.hidden():
                console(stderr=True).print(plain(line), soft_wrap=True)

    def watch(self, status: "TrainingStatus") -> None:
        scores = status.validation
        note = f"loss {status.loss:.4g}, validation {scores.psnr_db:.2f} dB, lesions {scores.lesions_kept:.2f}"
        self._display("training", int(status.done * 1000), 1000, f"{status.network}: {note}")
        if self._to_log and scores is not self._last:
            self._last = scores
            self.announce(f"{status.done:4.0%} {status.network}, step {status.steps}: {note}")
