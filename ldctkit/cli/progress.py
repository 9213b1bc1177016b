"""Progress bars on stderr, drawn only on a terminal."""

import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from rich import progress as bars

from ldctkit.cli.console import console, plain

_REDRAW_S = 0.1


class ProgressDisplay:
    """A context manager, and a `Progress` callback that shows one bar. It starts no thread, so workers can fork."""

    def __init__(self, quiet: bool = False) -> None:
        screen = console(stderr=True)
        self._bars = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeRemainingColumn(),
            bars.TextColumn("{task.fields[note]}", markup=False),
            console=screen,
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
            speed_estimate_period=3600,
        )
        self._visible = screen.is_interactive and not quiet
        self._rows: dict[Hashable, tuple[bars.TaskID, str, int]] = {}
        self._drawn_at = 0.0

    def __enter__(self) -> "ProgressDisplay":
        if self._visible:
            self._bars.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self._visible:
            self._bars.stop()

    def __call__(self, phase: str, done: int, total: int, note: str = "", row: Hashable = None) -> None:
        """`note` stands after the bar, and may change at every step. Each `row` has a bar of its own."""
        if not self._visible:
            return
        known = self._rows.get(row)
        is_new_phase = known is None or known[1] != phase or done < known[2]
        task = known[0] if known else self._bars.add_task(plain(phase), total=total, note="")
        if is_new_phase:
            self._bars.reset(task, description=plain(phase), total=total, completed=done, note=plain(note))
        self._rows[row] = task, phase, done
        self._bars.update(task, completed=done, total=total, note=plain(note))
        if time.monotonic() - self._drawn_at > _REDRAW_S:
            self._drawn_at = time.monotonic()
            self._bars.refresh()

    def remove(self, row: Hashable = None) -> None:
        if known := self._rows.pop(row, None):
            self._bars.remove_task(known[0])

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """Take the bars off the screen while something is printed."""
        shown = self._bars.task_ids
        for task in shown:
            self._bars.update(task, visible=False)
        self._bars.refresh()
        yield
        for task in shown:
            self._bars.update(task, visible=True)
        self._bars.refresh()
