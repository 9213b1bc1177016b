"""All that the author of a denoising method imports. docs/plugins.md explains it. It loads neither torch nor SciPy."""

import pickle
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import numpy as np

from ldctkit.core.errors import LdctkitError, UsageError
from ldctkit.core.geometry import Geometry
from ldctkit.core.options import describe_options, option
from ldctkit.core.progress import Progress
from ldctkit.core.stack import BoolArray, Chunk, FloatArray, Stack
from ldctkit.core.transform import Output, Preparable, PreparedTransform, Reach, Record
from ldctkit.methods.protocol import MethodSpec, Runtime

if TYPE_CHECKING:
    from ldctkit.methods.noisy import NoisyChunk, NoisyStack

__all__ = [
    "BoolArray",
    "Chunk",
    "FloatArray",
    "Geometry",
    "LdctkitError",
    "MethodSpec",
    "NoisyChunk",
    "NoisyStack",
    "Output",
    "Preparable",
    "PreparedTransform",
    "Progress",
    "Reach",
    "Record",
    "Runtime",
    "Stack",
    "UsageError",
    "check_method",
    "option",
]

_TOLERANCE_HU = 0.1  # batches of another size may round differently


def __getattr__(name: str) -> Any:
    """These two load OpenCV, so they wait until they are asked for."""
    if name in ("NoisyChunk", "NoisyStack"):
        return resolve_name(f"ldctkit.methods.noisy:{name}")
    raise AttributeError(f"module 'ldctkit.plugin' has no attribute {name!r}")


def check_method(method: str | MethodSpec, **options: Any) -> None:
    """Test a method against its contract on small phantoms. It does not judge how well the method denoises.

    Args:
        method: Its spec, or the name under which it is installed.
        **options: Options to run it with, as for `ldctkit.denoise`.

    Raises:
        AssertionError: The method breaks a rule, which the message names.
    """
    from ldctkit.batch.options import BatchOptions
    from ldctkit.core.transformed import TransformedStack
    from ldctkit.io.arrays import ArrayStack
    from ldctkit.methods.denoising import Denoise
    from ldctkit.methods.options import DenoiseOptions

    request = Denoise.create(method, **options)
    own = {info.name for info in describe_options(request.spec.options)}
    shared = {info.name for info in describe_options(DenoiseOptions) + describe_options(BatchOptions)}
    taken = own & (shared | {"method", "source", "out", "json", "quiet", "help"})
    _require(not taken, f"ldctkit has options of its own named {', '.join(sorted(taken))}; rename the method's")
    try:
        hash(pickle.loads(pickle.dumps(request)))
    except (TypeError, AttributeError, pickle.PicklingError) as error:
        message = "the options must be a frozen dataclass at the top level of a module, to reach worker processes"
        raise AssertionError(message) from error

    def denoised(stack: Stack, slices_a_chunk: int) -> FloatArray:
        result = TransformedStack.of(stack, request)
        text = result.prepared.record.text
        _require(text.isascii() and text.isprintable(), "the text of the record must be one line of ASCII")
        hu = np.empty((len(stack), *stack.geometry.shape), np.float32)
        try:
            for chunk, output in result.outputs(pixels=slices_a_chunk * hu[0].size):
                fresh = stack.read(chunk.indices)
                is_unchanged = np.array_equal(chunk.hu, fresh.hu) and np.array_equal(chunk.padding, fresh.padding)
                _require(is_unchanged, "apply must not change the chunk")
                hu[list(chunk.indices)] = output.hu
        except LdctkitError as error:
            raise AssertionError(f"on {len(stack)} slices: {error}") from error
        return hu

    phantom = _phantom()
    stack = ArrayStack(phantom)
    whole = denoised(stack, len(stack))
    again, piecewise = denoised(stack, len(stack)), denoised(stack, 1)
    _require(np.abs(again - whole).max() <= _TOLERANCE_HU, "the same input and seed must give the same result")
    _require(np.abs(piecewise - whole).max() <= _TOLERANCE_HU, "the result must not depend on the chunking")
    for awkward in (phantom[0, 0], np.zeros((16, 16))):  # a lone slice, and the smallest one, without noise
        denoised(ArrayStack(awkward), 1)


def _phantom() -> FloatArray:
    """Two time points of four slices: noisy soft tissue with a bone, in air, with padding and sides of odd length."""
    rows, columns = np.ogrid[-37:38, -45:46]
    radius = np.hypot(rows, columns)
    hu = np.select([radius < 5, radius < 33], [700, 40], -1000) + np.random.default_rng(0).normal(0, 25, (2, 4, 75, 91))
    return np.where(radius < 48, hu, -2048).astype(np.float32)


def _require(holds: object, rule: str) -> None:
    if not holds:
        raise AssertionError(rule)
