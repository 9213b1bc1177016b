"""What the scripts of this folder share: finding scans, running a method, scoring it, and printing a table."""

import argparse
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import ldctkit
from ldctkit.core.remembered import RememberedStack
from ldctkit.core.stack import Chunk, FloatArray, Stack, spread_over
from ldctkit.core.transformed import TransformedStack
from ldctkit.io.pairing import aligned, match_stacks, stacks_in
from ldctkit.methods.denoising import Denoise
from ldctkit.methods.registry import available_methods
from ldctkit.metrics.fidelity import psnr, ssim
from ldctkit.simulation.simulate import Simulate

PAIRS_HELP = "A folder that holds low/ and full/, or a folder of such cases."
Measure = Callable[[FloatArray, FloatArray], float]


@dataclass(frozen=True)
class Pair:
    name: str
    low: Stack
    full: Stack
    """In the order of `low`."""


class Part(Stack):
    """Some slices of a stack, cut to their middle."""

    def __init__(self, source: Stack, indices: Sequence[int], max_side: int | None = None) -> None:
        self._source, self._indices, whole = source, indices, source.geometry
        rows, columns = (min(side, max_side or side) for side in whole.shape)
        top, left = (whole.shape[0] - rows) // 2, (whole.shape[1] - columns) // 2
        self._cut = np.s_[:, top : top + rows, left : left + columns]
        slices = tuple(whole.slices[index] for index in self._indices)
        self.geometry = replace(whole, shape=(rows, columns), slices=slices)

    def _read(self, indices: tuple[int, ...]) -> Chunk:
        chunk = self._source.read([self._indices[index] for index in indices])
        return Chunk(indices, chunk.hu[self._cut].copy(), chunk.padding[self._cut].copy())


def new_parser(description: str | None, *, trains: bool = False) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--slices", type=int, help="Score at most so many slices of each series.")
    parser.add_argument("--side", type=int, help="Score only a square of so many pixels in the middle of each slice.")
    parser.add_argument("--device", default="auto")
    if trains:
        parser.add_argument("train", type=Path, help="Routine-dose scans to train on, of other patients than the test.")
        parser.add_argument("--work", type=Path, required=True, help="Models are kept here, and used by a second run.")
        parser.add_argument("--steps", type=int, default=20_000, help="Of each training.")
        parser.add_argument("--width", type=int, help="Channels of the published network, for a smaller run.")
        parser.add_argument("--batch", type=int, help="Crops in a step of its training, for a smaller run.")
        parser.add_argument("--crop", type=int, help="Their side, for a smaller run.")
        parser.add_argument("--learning-rate", type=float, help="In place of the paper's.")
    return parser


def run(main: Callable[[], None]) -> None:
    try:
        main()
    except ldctkit.LdctkitError as error:
        raise SystemExit(f"error: {error}") from None


def read_stacks(source: Path) -> list[Stack]:
    return [entry.stack for entry in stacks_in(ldctkit.read_export(source))]


def read_pairs(folder: Path, arguments: argparse.Namespace) -> list[Pair]:
    """Slices are matched as `ldctkit evaluate` matches them."""
    cases = [case for case in (folder, *sorted(folder.glob("*/"))) if (case / "low").is_dir()]
    if not cases:
        raise ldctkit.UsageError(f"{folder} holds no low/ and full/, and no CASE/low and CASE/full")
    pairs = []
    for case in cases:
        lows, fulls = (stacks_in(ldctkit.read_export(case / side)) for side in ("low", "full"))
        for low, full in match_stacks(lows, fulls).items():
            pairs.append(_pair(case.name, low.stack, aligned(full, low), arguments))
    return pairs


def simulated_pairs(source: Path, arguments: argparse.Namespace, **simulation: Any) -> list[Pair]:
    """The scans of `source` as the reference, each with a simulated low dose."""
    pairs = []
    for number, full in enumerate(read_stacks(source), 1):
        low = TransformedStack.of(full, Simulate.create(**simulation))
        pairs.append(_pair(f"series {number}", low, full, arguments))
    return pairs


def _pair(name: str, low: Stack, full: Stack, arguments: argparse.Namespace) -> Pair:
    indices = spread_over(len(low), min(len(low), arguments.slices or len(low)))
    return Pair(name, *(RememberedStack(Part(stack, indices, arguments.side)) for stack in (low, full)))


def trained(name: str, method: str, arguments: argparse.Namespace, **options: Any) -> Path:
    """The weights of a model that is trained as its paper says, but for `options`. An interrupted training goes on."""
    path = arguments.work / f"{name}.safetensors"
    if path.exists():
        print(f"Using {path}; delete it to train anew.", file=sys.stderr)
        return path
    if options.setdefault("as_published", True):
        options |= {name: vars(arguments)[name] for name in ("width", "batch", "crop", "learning_rate")}
    print(f"Training {name}.", file=sys.stderr)
    ldctkit.train(
        arguments.train, method=method, out=path, steps=arguments.steps, resume=True, device=arguments.device, **options
    )
    return path


def as_published(weights: Path, device: str, **options: Any) -> Denoise:
    return Denoise.create(weights=weights, as_published=True, device=device, **options)


def baselines(device: str) -> dict[str, Denoise]:
    """Each bare filter, as papers compare with it. BM3D is among them if its plugin is installed."""
    specs = [spec for spec in available_methods() if spec.is_baseline]
    return {f"`{spec.name}`": Denoise.create(spec, as_published=True, device=device) for spec in specs}


def slice_pairs(stack: Stack, full: Stack) -> Iterator[tuple[FloatArray, FloatArray]]:
    for chunk in stack.chunks():
        yield from zip(chunk.hu, full.read(chunk.indices).hu, strict=True)


def scores(pair: Pair, method: Denoise | None, measures: Sequence[Measure] = (psnr, ssim)) -> NDArray[np.float64]:
    """(slices, measures), against the full dose. Without a method, those of the low dose."""
    result = TransformedStack.of(pair.low, method) if method else pair.low
    return np.array([[measure(*images) for measure in measures] for images in slice_pairs(result, pair.full)])


def pooled_scores(
    pairs: Sequence[Pair], method: Denoise | None, measures: Sequence[Measure] = (psnr, ssim)
) -> NDArray[np.float64]:
    return np.concatenate([scores(pair, method, measures) for pair in pairs])


def psnr_and_ssim(table: NDArray[np.float64]) -> str:
    return "{:.2f} dB, {:.3f}".format(*table.mean(axis=0))


def print_head(caption: str, headings: Sequence[str]) -> None:
    print(f"\n{caption}\n")
    print_row(headings)
    print("|---" * len(headings) + "|")


def print_row(cells: Iterable[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def scope(pairs: Sequence[Pair]) -> str:
    sizes = sorted({"{} × {}".format(*pair.low.geometry.shape) for pair in pairs})
    return f"{sum(len(pair.low) for pair in pairs)} slices of {' or '.join(sizes)} pixels, from {len(pairs)} series"
