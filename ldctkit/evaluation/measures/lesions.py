"""What a method leaves of lesions that are inserted into the input."""

from collections.abc import Iterator, Sequence

from ldctkit.core.errors import UsageError
from ldctkit.core.progress import Progress
from ldctkit.evaluation.cases import Case
from ldctkit.evaluation.metric import Metric, in_series
from ldctkit.evaluation.options import EvaluateOptions
from ldctkit.evaluation.probe import Probe, run_probe
from ldctkit.evaluation.results import CaseResult, Finding, Lines, Measurement, Plot, Table
from ldctkit.methods.denoising import Denoise

_MIN_LESION_SHARE = 0.5
_VISIBLE_D_PRIME = 3.0


class Lesions(Metric):
    names = ("probe",)
    has_own_option = True

    def __init__(self, options: EvaluateOptions, cases: Sequence[Case]) -> None:
        if not cases[0].input:
            raise UsageError("`probe` inserts lesions into the low-dose series; name it with `input`")
        strength = 1.0 if options.strength is None else options.strength
        self._methods = [
            Denoise.create(name, strength=strength, weights=options.weights, device=options.device, seed=options.seed)
            for name in dict.fromkeys(options.probe)
        ]
        self.conventions = {f"Probe of {method.spec.name}": str(method.describe()) for method in self._methods}

    @staticmethod
    def lacks(options: EvaluateOptions, cases: Sequence[Case]) -> str | None:
        return None if options.probe else "`probe`"

    def score_case(self, case: Case, progress: Progress) -> Measurement:
        found, rows = Measurement(), []
        for method in self._methods:
            if not (probe := run_probe(case.noisiest.stack, method, (), progress)):
                return Measurement(missing={"probe": "too little flat soft tissue was found to insert lesions in"})
            found.probes.append(probe)
            found.plots.extend(_plots(probe))
            for lesion in probe.lesions:
                figures = f"{lesion.diameter_mm:g}", f"{lesion.contrast_hu:+g}", f"{100 * lesion.kept.mean:.0f}"
                rows.append([probe.method, *figures, f"{lesion.d_prime_before:.2f}", f"{lesion.d_prime_after:.2f}"])
        headings = "mm", "HU", "kept (%)", "d′ before", "d′ after"
        found.tables.append(Table(f"Inserted lesions, series {case.number}", ["method"], headings, rows))
        return found

    def judge(self, label: str, results: Sequence[CaseResult]) -> Iterator[Finding]:
        lesions = [(each, r) for r in results for probe in r.probes if probe.method == label for each in probe.lesions]
        if not lesions:
            return
        # Every denoiser fades a lesion that is lost in the noise already, so a warning on those would mean nothing.
        visible = [item for item in lesions if item[0].d_prime_before >= _VISIBLE_D_PRIME]
        weakest, result = min(visible or lesions, key=lambda item: item[0].kept.mean)
        shares = [100 * lesion.kept.mean for lesion, _ in lesions]
        among = f"Of those that stood out before (d′ ≥ {_VISIBLE_D_PRIME:g}), the" if visible else "The"
        yield Finding(
            "lesions",
            "warning" if weakest.kept.mean < _MIN_LESION_SHARE else "info",
            f"Lesions keep {min(shares):.0f} to {max(shares):.0f} % of their contrast",
            f"{among} one of {weakest.diameter_mm:g} mm and {weakest.contrast_hu:+g} HU keeps least, "
            f"{100 * weakest.kept.mean:.0f} %{in_series(result, results)}.",
        )


def _plots(probe: Probe) -> list[Plot]:
    kept: Lines = {}
    before: Lines = {}
    after: Lines = {}
    for contrast_hu in dict.fromkeys(lesion.contrast_hu for lesion in probe.lesions):
        name, lesions = f"{contrast_hu:+g} HU", [each for each in probe.lesions if each.contrast_hu == contrast_hu]
        diameters_mm = [lesion.diameter_mm for lesion in lesions]
        kept[name] = diameters_mm, [100 * lesion.kept.mean for lesion in lesions]
        before[name] = diameters_mm, [lesion.d_prime_before for lesion in lesions]
        after[name] = diameters_mm, [lesion.d_prime_after for lesion in lesions]
    how = "Spheres were added to flat soft tissue of the input, which was denoised with and without them."
    observer = "Dashed before, solid after. A model observer that knows the lesion's place and shape; not a reader."
    return [
        Plot(f"Contrast that survives {probe.method}", how, "Diameter (mm)", "Kept (%)", kept, (0, 100)),
        Plot(f"Detectability with {probe.method}", observer, "Diameter (mm)", "d′", after, dashed=before),
    ]
