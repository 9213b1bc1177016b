"""What an evaluation is asked to measure, and how."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ldctkit.core.errors import UsageError
from ldctkit.evaluation.catalogue import FEATURE_GROUPS, FIDELITY_GROUPS, GROUPS
from ldctkit.evaluation.roi import Roi
from ldctkit.methods.denoising import Denoise
from ldctkit.metrics.windows import SOFT_TISSUE, Window


@dataclass(frozen=True, kw_only=True)
class Regions:
    cnr: tuple[Roi, Roi] | None = None
    """The target, then its background."""
    mtf: tuple[Literal["edge", "wire"], Roi] | None = None
    tac: Roi | None = None
    """For the time-attenuation curve."""

    @classmethod
    def parse(
        cls,
        *,
        cnr: tuple[str, str] | None = None,
        mtf_edge: str | None = None,
        mtf_wire: str | None = None,
        tac: str | None = None,
    ) -> "Regions":
        """From regions written as on the command line."""
        if mtf_edge is not None and mtf_wire is not None:
            raise UsageError("give `mtf_edge` or `mtf_wire`, not both")
        edge, wire, curve = (None if text is None else Roi.parse(text) for text in (mtf_edge, mtf_wire, tac))
        return cls(
            cnr=(Roi.parse(cnr[0]), Roi.parse(cnr[1])) if cnr else None,
            mtf=("edge", edge) if edge else ("wire", wire) if wire else None,
            tac=curve,
        )

    def by_name(self) -> dict[str, Roi]:
        named = dict(zip(("CNR target", "CNR background"), self.cnr or (), strict=False))
        if self.mtf:
            named[f"MTF {self.mtf[0]}"] = self.mtf[1]
        if self.tac:
            named["Curve"] = self.tac
        return named


@dataclass(frozen=True, kw_only=True)
class Settings:
    metrics: tuple[str, ...] = ()
    """Groups that must be measured. With none, all that the given series allow are tried."""
    window: Window = SOFT_TISSUE
    body: bool = False
    regions: Regions = Regions()
    probes: tuple[Denoise, ...] = ()
    routine: Path | None = None
    """Routine-dose scans for FID and KID, in place of the reference."""
    niqe_model: Path | None = None
    inception_weights: Path | None = None
    device: str = "auto"

    @property
    def required(self) -> frozenset[str]:
        """The groups without which the evaluation has failed."""
        return frozenset(self.metrics) | {group for group, given in vars(self.regions).items() if given}

    def groups(self, *, has_reference: bool, has_input: bool) -> frozenset[str]:
        """The groups to measure. Refuses a request that the given series cannot meet."""
        if unknown := [name for name in self.metrics if name not in GROUPS]:
            raise UsageError(f"there is no metric {unknown[0]!r}; choose from {', '.join(GROUPS)}")
        if self.probes and not has_input:
            raise UsageError("`probe` inserts lesions into the low-dose series; name it with `input`")
        needs: list[tuple[Iterable[str], object, str]] = [
            (FIDELITY_GROUPS, has_reference, "`reference`"),
            (FEATURE_GROUPS, has_reference or self.routine, "`reference` or `routine`"),
            (("bias", "anatomy"), has_input, "`input`"),
            (("cnr",), self.regions.cnr, "`cnr` TARGET BACKGROUND"),
            (("mtf",), self.regions.mtf, "`mtf_edge` or `mtf_wire`"),
            (("tac",), self.regions.tac, "`tac` REGION"),
        ]
        lacking = {group: option for groups, given, option in needs if not given for group in groups}
        for name in self.metrics:
            if name in lacking:
                raise UsageError(f"the metric {name} needs {lacking[name]}")
        return self.required if self.metrics else frozenset(GROUPS) - lacking.keys()
