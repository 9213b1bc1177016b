"""From a request to a weight file."""

import pkgutil
import time
from collections.abc import Callable

from ldctkit.core.errors import UsageError
from ldctkit.core.options import build_options
from ldctkit.core.progress import Progress, silent
from ldctkit.methods.devices import resolve_device
from ldctkit.methods.learned.options import is_published
from ldctkit.methods.protocol import MethodSpec
from ldctkit.methods.registry import available_methods, find_method
from ldctkit.training.checkpoint import Checkpoint
from ldctkit.training.request import DEFAULT_MINUTES, TrainingRequest
from ldctkit.version import __version__
from ldctkit.weights.container import digest
from ldctkit.weights.model_file import Card, Model, flatten, load_model, save_model


def train(
    request: TrainingRequest,
    progress: Progress = silent,
    watch: Callable[..., None] = lambda status: None,
    announce: Callable[[str], None] = lambda line: None,
) -> Model:
    """Train, and write the weight file and the loss plot. `watch` gets a `TrainingStatus` after each step."""
    started = time.monotonic()
    spec = find_method(request.method)
    if spec.training is None:
        learned = ", ".join(other.name for other in available_methods() if other.training)
        raise UsageError(f"{spec.name} needs no training: `denoise` fits it to each series. These learn: {learned}")
    if request.as_published and spec.published_training is None:
        raise UsageError(f"{spec.name} does not say how its paper trains it; drop `as_published`")
    options: object = build_options(spec.training_options, request.method_options, owner=f"training {spec.name}")
    _check_outputs(request)
    initial = _initial_model(request, spec)

    import torch

    from ldctkit.methods.learned.network import normalisation_of
    from ldctkit.methods.learned.storage import arrays_of
    from ldctkit.training.dataset import load_dataset
    from ldctkit.training.loop import Schedule
    from ldctkit.training.plot import save_loss_plot
    from ldctkit.training.trainer import Trainer

    device = resolve_device(request.device)
    published = spec.published_training if request.as_published else None
    schedule = Schedule(published, request.learning_rate, request.batch, request.crop)
    dataset = load_dataset(request, progress, published.simulations if published else ())
    for note in dataset.notes:
        announce(f"note: {note}")
    announce(f"training on {dataset.description}; {dataset.split}")
    run = {
        "method": spec.name,
        "options": repr(options if schedule == Schedule() else (options, schedule)),
        "data": dataset.digest(),
        "seed": str(request.seed),
        "initial weights": digest({}, flatten(initial.networks)) if initial else "",
    }
    checkpoint = _checkpoint(request, run, announce)
    started -= sum(stage.seconds for stage in checkpoint.stages.values())
    trainer = Trainer(dataset.slices, initial, device, request.seed, progress, checkpoint, watch, started, schedule)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(request.seed)
        trained = pkgutil.resolve_name(spec.training)(options, trainer)
    credits = dict.fromkeys(filter(None, (request.credit, initial.card.credit if initial else "")))
    scores = {name: stage.best for name, stage in checkpoint.stages.items()}
    training = "; ".join([*_settings(request), _summary(checkpoint, initial, device)])
    card = Card(dataset.description, dataset.split, training, " ".join(credits), scores)
    networks = {name: arrays_of(network) for name, network in trained.networks.items()}
    model = Model(
        spec.name, trained.architecture, normalisation_of(trained.architecture), networks, card, trained.extras
    )
    save_model(request.out, model)
    save_loss_plot(request.plot, checkpoint.stages)
    request.checkpoint.unlink(missing_ok=True)
    return model


def _check_outputs(request: TrainingRequest) -> None:
    out = request.out.resolve()
    inputs = (request.full_dose, request.low, request.validation, request.validation_low, request.weights)
    if out.is_dir():
        raise UsageError(f"`out` {request.out} is a folder; name a file, such as model.safetensors")
    if any(path and out.is_relative_to(path.resolve()) for path in inputs):
        raise UsageError(f"`out` {request.out} lies in an input, and inputs are never modified; choose another place")
    continuing = request.resume and request.checkpoint.exists()
    if request.checkpoint.exists() and not (request.resume or request.overwrite):
        raise UsageError(f"{request.checkpoint} holds an unfinished run; add `resume`, or `overwrite` to start anew")
    if out.exists():
        if not (request.overwrite or continuing):
            raise UsageError(f"{request.out} exists; choose another `out`, or add `overwrite`")
        load_model(out)  # nothing but a weight file is replaced
    elif request.plot.exists() and not (request.overwrite or continuing):
        raise UsageError(f"{request.plot} is in the way of the loss plot; choose another `out`, or add `overwrite`")
    out.parent.mkdir(parents=True, exist_ok=True)


def _initial_model(request: TrainingRequest, spec: MethodSpec) -> Model | None:
    path = request.weights or (None if request.from_scratch or request.as_published else spec.weights)
    model = load_model(path, spec.name) if path else None
    if model and is_published(model.architecture) and not request.as_published:
        raise UsageError("these `weights` were trained as published; add `as_published` to go on from them")
    if model and request.as_published and not is_published(model.architecture):
        raise UsageError("these `weights` were not trained as published; drop them, or `as_published`")
    return model


def _checkpoint(request: TrainingRequest, run: dict[str, str], announce: Callable[[str], None]) -> Checkpoint:
    if request.resume and request.checkpoint.exists():
        checkpoint = Checkpoint.load(request.checkpoint, run)
        announce(f"resuming after step {sum(stage.steps for stage in checkpoint.stages.values())}")
    else:
        checkpoint = Checkpoint(request.checkpoint, run, DEFAULT_MINUTES, None)
        if request.resume:
            announce("there is no checkpoint to resume, so this run starts anew")
    if request.minutes or request.steps:
        checkpoint.minutes, checkpoint.steps = request.minutes, request.steps
    return checkpoint


def _settings(request: TrainingRequest) -> list[str]:
    """What the card says of a run that was not trained in our usual way."""
    numbers = {"learning rate": request.learning_rate, "batch": request.batch, "crop": request.crop}
    words = ["as published"] if request.as_published else []
    return words + [f"{name} set to {value:g}" for name, value in numbers.items() if value]


def _summary(checkpoint: Checkpoint, initial: Model | None, device: str) -> str:
    stages = checkpoint.stages
    steps, seconds = sum(stage.steps for stage in stages.values()), sum(stage.seconds for stage in stages.values())
    origin = f"fine-tuned from weights trained on {initial.card.data}" if initial else "from scratch"
    notes = [f"{steps} steps in {seconds / 60:.1f} minutes on {device.partition(':')[0]}, {origin}"]
    for name, stage in stages.items():
        if stage.best_place == 0:
            notes.append(f"{name} did not improve, and keeps its initial weights")
        elif stage.ending != "finished":
            notes.append(f"{name} {stage.ending}")
    return "; ".join([*notes, f"ldctkit {__version__}"])
