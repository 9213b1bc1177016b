"""What a user can tell every command that reads scans."""

from dataclasses import dataclass
from typing import Any

from ldctkit.core.errors import UsageError
from ldctkit.core.options import check_options, option

ASSUMED_PIXEL_MM = 0.7  # of a body scan with 512 x 512 pixels
_TOPIC = "Reading"


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The options of such a command inherit these."""

    rescale: tuple[float, float] | None = option(
        None, "For values that are not HU: HU = SLOPE x value + INTERCEPT.", metavar="SLOPE INTERCEPT", topic=_TOPIC
    )
    spacing_mm: tuple[float, float, float] | None = option(
        None,
        "For scans that state none: the distances between rows, columns and slices.",
        min=0.001,
        max=1000,
        metavar="ROW COLUMN Z",
        topic=_TOPIC,
    )

    def __post_init__(self) -> None:
        check_options(self)
        if self.rescale and not (1e-6 <= abs(self.rescale[0]) <= 1e6 and abs(self.rescale[1]) <= 1e6):
            raise UsageError("the slope of `rescale` must be from 1e-6 to 1e6 in size, and its intercept at most 1e6")

    @property
    def reading(self) -> dict[str, Any]:
        """As keywords for `read_export`."""
        return {"rescale": self.rescale, "spacing_mm": self.spacing_mm}


def spacing_note(spacing_mm: tuple[float, float, float] | None, lacks_pixel_size: bool, lacks_z: bool) -> list[str]:
    """What is assumed of a scan whose files lack these."""
    if not (lacks_pixel_size or lacks_z):
        return []
    if spacing_mm:
        given = [f"pixels are taken as {spacing_mm[0]:g} x {spacing_mm[1]:g} mm"] if lacks_pixel_size else []
        if lacks_z:
            given.append(f"slices are taken as {spacing_mm[2]:g} mm apart")
        return [f"{' and '.join(given)}, from `spacing_mm`"]
    assumed = [f"no pixel size is stated, so {ASSUMED_PIXEL_MM:g} mm is assumed"] if lacks_pixel_size else []
    if lacks_z:
        assumed.append("the slices' positions are not known, so each slice stands alone")
    return [f"{'; '.join(assumed)} (`spacing_mm` gives the spacing)"]
