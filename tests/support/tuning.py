"""Small series, sessions and regions for testing F2N's maps and edits."""

import numpy as np

from ldctkit.batch.options import BatchOptions
from ldctkit.io.dicom.synthetic import write_synthetic_series
from ldctkit.methods.denoising import Denoise
from ldctkit.methods.f2n.edits import Adjustment, Region
from ldctkit.tuning.session import TuningSession
from tests.support.exports import files_in, gdcm_hu
from tests.support.noise import noisy_body

QUICK = {"steps": 4, "device": "cpu"}
SPACING_MM = 0.8, 0.5
SHAPE = 80, 96


def body_series(folder, slices=3, *, times=1, shape=SHAPE, description="body", **attributes):
    hu = noisy_body(shape, slices * times)[1].reshape(times, slices, *shape)
    times_s = range(times) if times > 1 else None
    geometry = {"spacing_mm": SPACING_MM, "slice_step_mm": 2.5, "times_s": times_s}
    return write_synthetic_series(folder, hu, **geometry, description=description, attributes=attributes)


def series_hu(folder):
    return np.concatenate([gdcm_hu(path) for path in files_in(folder)])


def open_session(source, out, batch=None, **options):
    return TuningSession(str(source), str(out), Denoise.create(**{"device": "cpu", **options}), batch or BatchOptions())


def box(left, top, right, bottom, *, stack=0, first=0, last=0, **adjustment):
    outline = (left, top), (right, top), (right, bottom), (left, bottom)
    return Region(stack, first, last, outline, Adjustment(**adjustment))
