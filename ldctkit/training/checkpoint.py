"""All that is needed to continue a run."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from ldctkit.core.errors import UsageError
from ldctkit.weights.container import Arrays, FileFormat
from ldctkit.weights.model_file import Validation, flatten, section

_FORMAT = FileFormat("checkpoint", version=2)


@dataclass
class Stage:
    """The training of one network."""

    steps: int = 0
    seconds: float = 0.0
    history: list[tuple[int, float | None, Validation]] = field(default_factory=list)
    """The step, the mean training loss since the last entry, and the validation."""
    ending: str = ""
    """Why it ended, once it has."""
    is_fine_tuning: bool = False
    tensors: dict[str, Arrays] = field(default_factory=dict)
    """`best`, and while it runs, `network`, `average` and `optimiser`."""

    @property
    def best_place(self) -> int:
        return min(range(len(self.history)), key=lambda place: self.history[place][2].loss)

    @property
    def best(self) -> Validation:
        initial_psnr_db = self.history[0][2].psnr_db if self.is_fine_tuning else None
        return replace(self.history[self.best_place][2], initial_psnr_db=initial_psnr_db)


@dataclass
class Checkpoint:
    path: Path
    run: dict[str, str]
    """What must be the same for a run to continue."""
    minutes: float | None
    steps: int | None
    stages: dict[str, Stage] = field(default_factory=dict)

    def save(self) -> None:
        stages = [
            {
                "name": name,
                "steps": stage.steps,
                "seconds": stage.seconds,
                "ending": stage.ending,
                "is_fine_tuning": stage.is_fine_tuning,
                "history": [(step, loss, asdict(scores)) for step, loss, scores in stage.history],
                "tensors": list(stage.tensors),
            }
            for name, stage in self.stages.items()
        ]
        tensors = {
            f"{name}:{key}": value for name, stage in self.stages.items() for key, value in stage.tensors.items()
        }
        content = {"run": self.run, "minutes": self.minutes, "steps": self.steps, "stages": stages}
        _FORMAT.save(self.path, content, flatten(tensors))

    @classmethod
    def load(cls, path: Path, run: dict[str, str]) -> "Checkpoint":
        stored = _FORMAT.load(path)
        if changed := [name for name, value in run.items() if stored.content["run"].get(name) != value]:
            raise UsageError(
                f"{path} belongs to a run with other {' and '.join(changed)}; repeat that command, or start anew with "
                "`overwrite` in place of `resume`"
            )
        stages = {
            item["name"]: Stage(
                item["steps"],
                item["seconds"],
                [(step, loss, Validation(**scores)) for step, loss, scores in item["history"]],
                item["ending"],
                item.get("is_fine_tuning", False),
                {key: section(stored.arrays, f"{item['name']}:{key}") for key in item["tensors"]},
            )
            for item in stored.content["stages"]
        }
        return cls(path, run, stored.content["minutes"], stored.content["steps"], stages)
