"""Denoise with A-IDE: describe the anatomy, select experts, and blend their outputs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ldctkit.core.errors import UsageError
from ldctkit.core.geometry import SAME_POSITION_MM
from ldctkit.core.progress import Progress
from ldctkit.core.stack import FloatArray, Stack
from ldctkit.core.transform import Record
from ldctkit.methods.aide import SPEC
from ldctkit.methods.aide.anatomy import describe_stack, load_describer
from ldctkit.methods.aide.experts import GENERAL, stored_experts
from ldctkit.methods.aide.network import RedCnn
from ldctkit.methods.aide.options import AideOptions
from ldctkit.methods.aide.record import routing_record
from ldctkit.methods.aide.routing import BLEND_MM, Agent, Run, route, route_each_slice, shares
from ldctkit.methods.batches import BatchedMethod
from ldctkit.methods.learned.inference import NetworkRunner
from ldctkit.methods.learned.storage import stored_network
from ldctkit.methods.noisy import NoisyChunk, NoisySlice, NoisyStack
from ldctkit.methods.protocol import Runtime
from ldctkit.methods.slicewise import each_slice
from ldctkit.physics.images import Images, beside
from ldctkit.weights.model_file import load_model


class Aide:
    def __init__(self, options: AideOptions, runtime: Runtime) -> None:
        assert runtime.weights
        model = load_model(runtime.weights, SPEC.name)
        self._options, self._as_published = options, runtime.as_published
        self._experts = stored_experts(model)
        self._runners = {
            name: NetworkRunner(stored_network(RedCnn, model, name), runtime, options)
            for name in (*self._experts, GENERAL)
        }
        if options.expert not in (None, *self._runners):
            raise UsageError(f"these weights have no expert {options.expert!r}; choose from {', '.join(self._runners)}")
        self._agent: Agent | None = None
        if options.agent == "llm":
            from ldctkit.methods.aide.llm import LanguageModelAgent

            self._agent = LanguageModelAgent(options, self._experts, offers_general=not self._as_published)
        self._describer = load_describer(options, runtime.device)

    def prepare(self, stack: NoisyStack, progress: Progress) -> "_Routed":
        runs, reason = self._runs(stack, progress)
        record = routing_record(runs, stack.geometry, reason)
        text = f"{self._runners[GENERAL].precision}; {record.text}"
        positions_mm = np.array([info.position_mm for info in stack.geometry.slices])
        weights = shares(runs, positions_mm, SAME_POSITION_MM if self._as_published else BLEND_MM)
        return _Routed(self._runners, weights, stack, replace(record, text=text))

    def _runs(self, stack: Stack, progress: Progress) -> tuple[list[Run], str]:
        if self._options.expert:
            return [Run(self._options.expert)], "as the user asked"
        if not stack.geometry.is_axial:
            return [Run(GENERAL)], "the experts are for axial slices, and these are not"
        if not self._experts:
            return [Run(GENERAL)], "the weights hold no experts"
        profile = describe_stack(self._describer, stack, progress, every_position=self._as_published)
        runs = (route_each_slice if self._as_published else route)(profile, self._experts, self._agent)
        return runs, f"by {'a language model, from' if self._agent else 'best fit to'} {self._options.anatomy} anatomy"


@dataclass(frozen=True)
class _Routed(BatchedMethod):
    runners: Mapping[str, NetworkRunner]
    shares: Mapping[str, NDArray[np.float64]]
    stack: NoisyStack
    record: Record

    @property
    def batch_device(self) -> str:
        return self.runners[GENERAL].device

    def apply(self, chunk: NoisyChunk) -> FloatArray:
        return np.stack(each_slice(self.denoise, chunk, self.batch_device))

    def denoise(self, slices: NoisySlice) -> Images:
        result, shape = slices.hu, slices.hu.shape[:-2]
        for name, of_stack in self.shares.items():
            share = of_stack[slices.index :][: math.prod(shape)].astype(np.float32).reshape(*shape, 1, 1)
            if share.any():
                result = result + beside(share, result) * (self.runners[name].denoise(slices, self.stack) - slices.hu)
        return result
