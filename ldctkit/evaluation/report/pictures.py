"""Choose the slices that matter in a series, and draw them for a printed report, which has no viewer."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from ldctkit.core.geometry import Geometry
from ldctkit.evaluation.cases import Case
from ldctkit.evaluation.results import CaseResult, Evaluation, Map
from ldctkit.evaluation.roi import Roi
from ldctkit.metrics.windows import PRESETS, SOFT_TISSUE, Window
from ldctkit.web.pictures import Grey, difference_window, grey, png_uri
from ldctkit.web.scene import Circle, Scene, middle_index, slice_name, suitable_window

_SLICES_A_WARNING = 3
_MAX_REGION_SLICES = 8
_MARK_RADIUS_PX = 9
_REGION_COLOUR = (255, 210, 74)


@dataclass(frozen=True)
class Still:
    """One slice of every scan, and what each test differs by."""

    caption: str
    images: dict[str, str]
    """Data URIs by title."""


@dataclass(frozen=True)
class KeySlices:
    """Those of one series that a reader must be able to see."""

    result: CaseResult
    regions: dict[str, Roi]
    marks: list[Circle]
    """Around the specks and calcifications that a warning is about."""
    reasons: dict[int, list[str]]
    """By index, the most important first: why each is printed."""
    required: set[int]
    """These too the viewer must hold."""
    warned_label: str | None
    chosen_window: Window | None
    """The one that the user scores in, if they gave one."""

    @classmethod
    def of(cls, result: CaseResult, evaluation: Evaluation) -> "KeySlices":
        case, regions = result.case, {**evaluation.regions, **result.regions}
        reasons: dict[int, list[str]] = {}
        required, warned, marks = set(), [], []
        for label, findings in evaluation.findings.items():
            for finding in findings:
                places = [place for place in finding.slices[:_SLICES_A_WARNING] if place.series == case.number]
                required |= {place.index for place in places}
                warned += [label for _ in places]
                marks += [Circle("", x, y, _MARK_RADIUS_PX, [place.index]) for place in places for x, y in place.points]
                # A fault of a few slices is printed whole, and a fault of many by its worst.
                for place in places[: 1 if len(finding.slices) > _SLICES_A_WARNING else None]:
                    reasons.setdefault(place.index, []).append(f"{finding.headline} ({label})")
        for name, roi in regions.items():
            covered = np.flatnonzero(roi.covers(case.geometry)).tolist()
            shown = next((index for index in reasons if index in covered), covered[len(covered) // 2])
            reasons.setdefault(shown, []).append(name)
            if roi.slices and name in evaluation.regions and len(covered) <= _MAX_REGION_SLICES:
                required.update(covered)
        reasons = reasons or {middle_index(case.geometry): []}
        options = evaluation.options
        window = options.scoring_window if options.window or options.preset else None
        return cls(result, regions, marks, reasons, required | reasons.keys(), warned[0] if warned else None, window)

    def scene(self) -> Scene:
        """It opens on the worst slice of the first warning, or else on a region."""
        case = self.result.case
        circles = tuple(
            Circle(name, roi.x_px, roi.y_px, roi.radius_px, np.flatnonzero(roi.covers(case.geometry)).tolist())
            for name, roi in self.regions.items()
        )
        other = case.input or case.reference
        pair = (other.label, self.warned_label or case.tests[0].label) if other else None
        scans, start = {scan.label: scan.stack for scan in case.scans}, next(iter(self.reasons))
        return Scene(scans, start=start, pair=pair, circles=(*circles, *self.marks), window=self._window(start))

    def _window(self, index: int) -> Window:
        """One that suits the anatomy, except that what is circled in a chest's soft tissue must show."""
        stack = self.result.case.truth.stack
        window = self.chosen_window or suitable_window(stack, index)
        centres = [(mark.y, mark.x) for mark in self.marks if index in (mark.indices or ())]
        centres += [(roi.y_px, roi.x_px) for roi in self.regions.values() if roi.covers(stack.geometry)[index]]
        if window == PRESETS["lung"] and centres and not self.chosen_window:
            hu = stack.read([index]).hu[0]
            if any(hu[round(y), round(x)] > SOFT_TISSUE.low_hu for y, x in centres):
                return SOFT_TISSUE
        return window

    def stills(self) -> list[Still]:
        return [self._still(self.result.case, index, reasons) for index, reasons in self.reasons.items()]

    def _still(self, case: Case, index: int, reasons: list[str]) -> Still:
        geometry, window = case.geometry, self._window(index)
        hu = {scan: scan.stack.read([index]).hu[0] for scan in case.scans}
        circles = [circle for circle in self.scene().circles if index in (circle.indices or ())]
        images = {scan.label: png_uri(_circled(grey(image, window), circles), geometry) for scan, image in hu.items()}
        for test in case.tests if case.has_baseline else ():
            difference = hu[case.baseline] - hu[test]
            scale = difference_window(difference, hu[case.baseline])
            images[f"{case.baseline.label} − {test.label}, ±{scale.high_hu:g} HU"] = png_uri(
                grey(difference, scale), geometry
            )
        name = slice_name(geometry, index)
        sentences = [f"{name[0].upper()}{name[1:]}, from {window.low_hu:g} to {window.high_hu:g} HU", *reasons]
        return Still(". ".join(sentences) + ".", images)


def map_still(found: Map) -> Still:
    images = {}
    for label, values in found.arrays.items():
        pixels = np.rint(255 * values / values.max()).astype(np.uint8)
        images[label] = png_uri(pixels, Geometry(pixels.shape, (1.0, 1.0), ()))
    return Still(f"{found.title}. {found.caption}", images)


def _circled(pixels: Grey, circles: list[Circle]) -> Grey:
    if not circles:
        return pixels
    image = Image.fromarray(pixels).convert("RGB")
    for circle in circles:
        box = (np.array([[-1], [1]]) * (circle.radius + 1) + (circle.x, circle.y)).ravel().tolist()
        ImageDraw.Draw(image).ellipse(box, outline=_REGION_COLOUR, width=1 + len(pixels) // 400)
    return np.asarray(image)
