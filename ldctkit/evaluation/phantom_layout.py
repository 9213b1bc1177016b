"""Find the round inserts and the uniform parts of any phantom, without coordinates."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ldctkit.core.errors import LdctkitError
from ldctkit.core.progress import Progress, silent
from ldctkit.core.remembered import RememberedStack
from ldctkit.core.stack import BoolArray, FloatArray, Stack
from ldctkit.metrics.detectability import Doubles
from ldctkit.metrics.texture import FlatPatches
from ldctkit.physics.body import body_mask
from ldctkit.physics.lesions import slice_thickness_mm

MIN_DIAMETER_MM, MAX_DIAMETER_MM = 4.0, 45.0
MIN_TOTAL_CNR = 12.0
"""Of the mean of an insert's slices. Below it, a TTF is too noisy to compare."""
_MIN_TTF_DIAMETER_MM = 8.0
_MAX_SLICES = 200
_SEARCH_STEP_MM = 0.9
_SMOOTHING_MM = (0.7, 2.5)  # the first keeps small inserts apart, and the second shows large faint ones
_BACKGROUND_MM = 70.0
_STANDS_OUT = 4.0  # standard deviations of the smoothed noise
_STRUCTURE = 6.0  # so many that no peak of noise is left out of the spectrum with it
_MIN_NOISE_HU = 0.2
_MIN_CONTRAST_HU = 3.0
_MAX_MISFIT = 0.07  # of the contrast; a square misses its circle by three times as much
_PATCH_MM, _RIM_MM = 24.0, 8.0
_RIM_SHARE = 0.2  # of the radius; HU often rise or fall towards the rim
_MIN_CLEAN_SHARE = 0.85
_SAME_LEVEL_HU = 8.0
_MAX_PATCHES = 1500


@dataclass(frozen=True)
class Insert:
    """A rod along z."""

    indices: tuple[int, ...]
    """The slices that it fills."""
    centres_px: Doubles
    """(slices, 2): its row and column in each of them."""
    diameter_mm: float
    contrast_hu: float
    has_clear_rim: bool = False
    """Whether it is large enough, and stands out enough, for a TTF from which d′ can be computed."""

    @property
    def margin_mm(self) -> float:
        """How far beyond its rim the background is taken to be level."""
        return min(max(0.4 * self.diameter_mm, 4.0), 8.0)

    def cut(self, stack: Stack) -> tuple[FloatArray, Doubles, Doubles, Doubles]:
        """The insert in each slice, their mean once they lie exactly on one centre, and x and y in mm from that."""
        from scipy import ndimage

        spacing_mm, centre = np.array(stack.geometry.spacing_mm), self.centres_px.mean(axis=0)
        reach = np.ceil((self.diameter_mm / 2 + self.margin_mm) / spacing_mm).astype(int)
        offsets = np.mgrid[-reach[0] : reach[0] + 1, -reach[1] : reach[1] + 1]
        patches, moved = [], []
        for index, own in zip(self.indices, self.centres_px, strict=True):
            whole, fraction = np.divmod(centre.round() + own - centre + 0.5, 1)
            rows, columns = offsets + whole.astype(int)[:, None, None]
            image = stack.read([index]).hu[0]
            patch = image[rows.clip(0, image.shape[0] - 1), columns.clip(0, image.shape[1] - 1)]
            patches.append(patch)
            moved.append(ndimage.shift(patch, 0.5 - fraction, order=5, mode="nearest"))
        y_mm, x_mm = (offsets - (centre - centre.round())[:, None, None]) * spacing_mm[:, None, None]
        return np.stack(patches), np.mean(moved, axis=0, dtype=np.float64), x_mm, y_mm

    def regions(self, distance_mm: Doubles) -> tuple[BoolArray, BoolArray]:
        """The insert's core, and a ring of background."""
        beyond = (distance_mm - self.diameter_mm / 2) / self.margin_mm
        return distance_mm <= 0.3 * self.diameter_mm, (beyond >= 0.5) & (beyond <= 1)


@dataclass(frozen=True)
class PhantomLayout:
    """Found once, so that all versions of a scan are measured at the same places."""

    inserts: tuple[Insert, ...]
    uniform_slices: tuple[int, ...]
    """Where there are none, the patches lie between the inserts."""
    patches: FlatPatches
    """Squares of pure noise. A corner's slice is an index into the stack."""


@dataclass(frozen=True)
class _Disc:
    """What may be an insert, in one slice."""

    index: int
    centre_mm: Doubles
    diameter_mm: float
    contrast_hu: float
    noise_hu: float
    """Of the whole slice."""


@dataclass(frozen=True)
class _Survey:
    """Of one slice."""

    index: int
    level_hu: float
    discs: list[_Disc]
    clean_corners: NDArray[np.intp]
    clean_share: float


def find_layout(stack: Stack, progress: Progress = silent) -> PhantomLayout:
    """Raises `LdctkitError` if the scan has neither a round insert nor a uniform slice."""
    stack, spacing_mm, indices = RememberedStack(stack), stack.geometry.spacing_mm, stack.sample_indices(_MAX_SLICES)
    size = min(max(round(_PATCH_MM / min(spacing_mm)), 16), 128)
    surveys = []
    for done, index in enumerate(indices):
        progress("searching the phantom", done, len(indices))
        chunk = stack.read([index])
        surveys.append(_survey(index, chunk.hu[0], chunk.padding[0], spacing_mm, size))
    inserts = []
    occupied: set[int] = set()
    for discs in _rods([disc for survey in surveys for disc in survey.discs]):
        if (len(discs) > 1 or len(surveys) < 3) and (insert := _insert(discs, stack)):
            inserts.append(insert)
            planes = stack.geometry.planes[[disc.index for disc in discs]]
            occupied.update(range(planes.min(), planes.max() + 1))
    empty = [survey for survey in surveys if stack.geometry.planes[survey.index] not in occupied]
    uniform = _of_one_level([survey for survey in empty if survey.clean_share >= _MIN_CLEAN_SHARE])
    if not inserts and not uniform:
        raise LdctkitError("no round insert and no uniform slice was found; drop `phantom` if this is a patient")
    corners = [np.empty((0, 3), np.intp)]
    for survey in uniform or _of_one_level([survey for survey in surveys if len(survey.clean_corners)]):
        corners.append(np.insert(survey.clean_corners, 0, survey.index, axis=1))
    every = np.concatenate(corners)
    inserts.sort(key=lambda insert: insert.contrast_hu)
    patches = FlatPatches(size, every[:: 1 + len(every) // _MAX_PATCHES])
    return PhantomLayout(tuple(inserts), tuple(survey.index for survey in uniform), patches)


def _survey(index: int, hu: FloatArray, padding: BoolArray, spacing_mm: tuple[float, float], size: int) -> _Survey:
    from scipy import ndimage

    factor = max(1, round(_SEARCH_STEP_MM / max(spacing_mm)))
    steps_mm = np.multiply(spacing_mm, factor)
    small = _reduced(hu, factor)
    body = body_mask(small, _reduced(padding.astype(np.float32), factor) > 0)
    depth_mm = ndimage.distance_transform_edt(np.pad(body, 1), steps_mm)[1:-1, 1:-1]
    inside = depth_mm > max(_RIM_MM, _RIM_SHARE * depth_mm.max())
    if not inside.any():
        return _Survey(index, math.nan, [], np.empty((0, 2), np.intp), 0.0)
    level_hu = float(np.median(small[inside]))
    grain = hu - ndimage.uniform_filter(hu, np.maximum(np.rint(6 / np.array(spacing_mm)), 5).astype(int))
    noise_hu = _spread(grain[::factor, ::factor][: small.shape[0], : small.shape[1]][inside])
    small = np.where(depth_mm > 2, small, level_hu)
    coarser = max(1, round(_BACKGROUND_MM / 11 / steps_mm.max()))
    background = ndimage.median_filter(_reduced(small, coarser), 11)
    detail = small - ndimage.zoom(background, np.divide(small.shape, background.shape), order=1)
    discs: list[_Disc] = []
    structure = ~inside
    for smoothing_mm in _SMOOTHING_MM:
        smooth = ndimage.gaussian_filter(detail, smoothing_mm / steps_mm)
        spread_hu = _spread(smooth[inside])
        for centre, diameter_mm, contrast_hu in _blobs(smooth * (depth_mm > 3), _STANDS_OUT * spread_hu, steps_mm):
            centre_mm = (centre * factor + (factor - 1) / 2) * spacing_mm
            is_new = all(math.dist(centre_mm, disc.centre_mm) > disc.diameter_mm / 2 for disc in discs)
            if is_new and diameter_mm > max(MIN_DIAMETER_MM, 4 * smoothing_mm):
                discs.append(_Disc(index, centre_mm, diameter_mm, contrast_hu, noise_hu))
        smoothed_noise_hu = min(spread_hu, noise_hu / smoothing_mm + 0.5)  # a wider spread is anatomy
        structure |= np.abs(smooth) > _STRUCTURE * smoothed_noise_hu
    side = -(-size // factor)
    starts = np.s_[:: max(1, side // 2), :: max(1, side // 2)]
    possible, clean = (
        ~ndimage.maximum_filter(mask, side, mode="constant", cval=True, origin=-(side // 2))[starts]
        for mask in (~inside, structure)
    )
    corners = np.argwhere(clean) * max(1, side // 2) * factor
    return _Survey(index, level_hu, discs, corners, clean.sum() / max(possible.sum(), 1))


def _spread(values: FloatArray) -> float:
    """The standard deviation of values around zero, from their median size."""
    return max(1.48 * float(np.median(np.abs(values))), _MIN_NOISE_HU)


def _reduced(image: FloatArray, factor: int) -> FloatArray:
    rows, columns = image.shape[0] // factor, image.shape[1] // factor
    return image[: rows * factor, : columns * factor].reshape(rows, factor, columns, factor).mean(axis=(1, 3))


def _blobs(detail: FloatArray, threshold_hu: float, steps_mm: Doubles) -> Iterator[tuple[Doubles, float, float]]:
    """The centre, diameter and contrast of each roughly round area that stands out, as cut at half its height."""
    from scipy import ndimage

    for sign in (1, -1):
        labels, _ = ndimage.label(sign * detail > threshold_hu / 2)
        boxes = ndimage.find_objects(labels)
        for label in np.unique(labels[sign * detail > threshold_hu]):
            box = boxes[label - 1]
            rest = np.where(labels[box] == label, sign * detail[box], 0)
            for _ in range(8):  # streaks can join inserts, so the highest is taken away and the rest searched again
                if rest.max() <= threshold_hu:
                    break
                peak = rest.argmax()
                parts, _ = ndimage.label(rest >= rest.flat[peak] / 2)
                contrast_hu = float(np.quantile(rest[parts == parts.flat[peak]], 0.75))
                parts, _ = ndimage.label(rest >= contrast_hu / 2)
                blob = ndimage.binary_fill_holes(parts == parts.flat[peak])
                points = np.argwhere(blob)
                centre = np.average(points, axis=0, weights=np.clip(rest[blob] / contrast_hu - 0.49, 0.01, 0.3))
                diameter_mm = 2 * math.sqrt(len(points) * steps_mm.prod() / math.pi)
                within = np.hypot(*((points - centre) * steps_mm).T) <= diameter_mm / 2 + steps_mm.max() / 2
                if within.mean() > 0.88 and diameter_mm <= MAX_DIAMETER_MM:
                    yield np.add(centre, (box[0].start, box[1].start)), diameter_mm, sign * contrast_hu
                rest[ndimage.binary_dilation(blob, iterations=3)] = 0


def _rods(discs: list[_Disc]) -> list[list[_Disc]]:
    """Discs of like size and contrast at one place of different slices."""
    rods: list[list[_Disc]] = []
    for disc in discs:
        for rod in rods:
            last = rod[-1]
            is_near = disc.index != last.index and math.dist(disc.centre_mm, last.centre_mm) < last.diameter_mm / 4
            is_alike = (
                0.75 < disc.diameter_mm / last.diameter_mm < 1.33 and 0.6 < disc.contrast_hu / last.contrast_hu < 1.67
            )
            if is_near and is_alike:
                rod.append(disc)
                break
        else:
            rods.append([disc])
    return rods


def _insert(discs: list[_Disc], stack: Stack) -> Insert | None:
    """None unless the mean of its slices is a level disc on a level background."""
    contrasts_hu = np.array([disc.contrast_hu for disc in discs])
    contrast_hu = float(np.sort(contrasts_hu)[len(discs) // 2])
    deviations_hu = np.abs(contrasts_hu - contrast_hu)
    filled = deviations_hu <= max(4 * np.median(deviations_hu), 0.02 * abs(contrast_hu), 1.0)  # not its ends
    discs = [disc for disc, is_filled in zip(discs, filled, strict=True) if is_filled]
    indices, diameter_mm = tuple(disc.index for disc in discs), float(np.median([disc.diameter_mm for disc in discs]))
    centres_px = _along_a_line(np.array([disc.centre_mm for disc in discs]), indices, stack) / stack.geometry.spacing_mm
    insert = Insert(indices, centres_px, diameter_mm, contrast_hu)
    _, image, x_mm, y_mm = insert.cut(stack)
    distance_mm = np.hypot(x_mm, y_mm)
    core, ring = insert.regions(distance_mm)
    contrast_hu = float(image[core].mean() - image[ring].mean())
    length_mm = np.ptp([stack.geometry.slices[index].position_mm for index in indices])
    independent_slices = min(len(discs), 1 + length_mm / slice_thickness_mm(stack.geometry, indices[0]))
    noise_hu = float(np.median([disc.noise_hu for disc in discs])) / math.sqrt(independent_slices)
    near = distance_mm <= diameter_mm / 2 + insert.margin_mm
    rings = np.rint(3 * distance_mm[near] / min(stack.geometry.spacing_mm)).astype(np.intp)
    profile = np.bincount(rings, image[near]) / np.maximum(np.bincount(rings), 1)
    misfit_hu = max(np.std(image[near] - profile[rings]), image[core].std(), image[ring].std())
    is_sharp = abs(image[(distance_mm < 0.4 * diameter_mm) & ~core].mean() - image[core].mean()) < abs(contrast_hu) / 5
    is_round = misfit_hu <= math.hypot(_MAX_MISFIT * contrast_hu, 1.8 * noise_hu)
    if (
        is_round
        and (is_sharp or diameter_mm < _MIN_TTF_DIAMETER_MM)
        and abs(contrast_hu) >= max(_MIN_CONTRAST_HU, noise_hu)
    ):
        has_clear_rim = diameter_mm >= _MIN_TTF_DIAMETER_MM and abs(contrast_hu) >= MIN_TOTAL_CNR * noise_hu
        return Insert(indices, centres_px, diameter_mm, contrast_hu, bool(has_clear_rim))
    return None


def _along_a_line(centres_mm: Doubles, indices: tuple[int, ...], stack: Stack) -> Doubles:
    """A phantom that lies askew makes the centres drift along z. A drift that may be noise is taken as none."""
    z_mm = np.array([stack.geometry.slices[index].position_mm for index in indices])
    terms = np.column_stack([np.ones_like(z_mm), z_mm - z_mm.mean()])
    line_mm = terms @ np.linalg.lstsq(terms, centres_mm)[0]
    if len(indices) > 2 and line_mm.var(axis=0).sum() > (centres_mm - line_mm).var(axis=0).sum():
        return line_mm
    return np.tile(centres_mm.mean(axis=0), (len(indices), 1))


def _of_one_level(surveys: list[_Survey]) -> list[_Survey]:
    """The largest set of slices of one material."""
    sets = [[other for other in surveys if abs(other.level_hu - own.level_hu) < _SAME_LEVEL_HU / 2] for own in surveys]
    return max(sets, key=len, default=[])
