"""NIQE, and its models: fit one on routine-dose scans, store it, and load it or the shipped one."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ldctkit import weights
from ldctkit.core.progress import Progress, silent
from ldctkit.core.stack import FloatArray
from ldctkit.evaluation.cases import Case, read_stacks
from ldctkit.evaluation.metric import Metric, SliceImages, SliceScores
from ldctkit.evaluation.options import EvaluateOptions
from ldctkit.evaluation.results import Figure
from ldctkit.io.options import ReadOptions
from ldctkit.metrics.niqe import NiqeModel
from ldctkit.weights.container import FileFormat

SHIPPED_MODEL = Path(weights.__file__).with_name("niqe-ct.safetensors")
_FORMAT = FileFormat("NIQE model", 1)
_SLICES_A_SERIES = 24  # so that one long series does not outweigh the other patients


class Niqe(Metric):
    names = ("niqe",)
    why_missing = "no slice holds four 32 x 32 patches of textured soft tissue"
    figures = (Figure("niqe", "niqe", "NIQE", "", 2, "lower", headline=True, plot_levels=()),)

    def __init__(self, options: EvaluateOptions, cases: Sequence[Case]) -> None:
        self._model, name = load_niqe_model(options.niqe_model)
        self.conventions = {"NIQE": f"{name}; always in the soft-tissue window"}

    def score_slice(self, images: SliceImages) -> SliceScores:
        return {scan.label: {"niqe": self._model.score(hu)} for scan, hu in images.hu.items()}


def fit_niqe_model(
    routine: Path,
    out: Path,
    *,
    reading: ReadOptions | None = None,
    credits: tuple[str, ...] = (),
    progress: Progress = silent,
) -> NiqeModel:
    """The file holds a mean, a covariance, counts and the `credits`: nothing that names a patient."""
    stacks = read_stacks(routine, reading or ReadOptions())

    def slices() -> Iterator[FloatArray]:
        for done, stack in enumerate(stacks, start=1):
            yield from stack.sample(_SLICES_A_SERIES).hu
            progress("fitting NIQE", done, len(stacks))

    model = NiqeModel.fit(slices())
    content = {"series": len(stacks), "patches": model.patches, "credits": credits}
    _FORMAT.save(out, content, {"mean": model.mean, "covariance": model.covariance})
    return model


def load_niqe_model(path: Path | None) -> tuple[NiqeModel, str]:
    """The model, and words that identify it."""
    stored = _FORMAT.load(Path(path or SHIPPED_MODEL))
    model = NiqeModel(stored.arrays["mean"], stored.arrays["covariance"], stored.content["patches"])
    owner = "your own model" if path else "ldctkit's CT model"
    return model, f"{owner} ({stored.digest[:12]}), fitted on {stored.content['series']} series"
