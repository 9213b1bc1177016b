import numpy as np
import pytest

import ldctkit
from tests.support.exports import denoise_with_toy, files_in, gdcm_hu, noisy_hu, small_series
from tests.support.methods import TOY


def on_array(hu, **options):
    return ldctkit.denoise_array(hu, method=TOY, device="cpu", **options)


def test_an_array_gets_what_its_files_get(tmp_path):
    small_series(tmp_path / "in")
    denoise_with_toy(tmp_path / "in", tmp_path / "out")
    from_files = np.concatenate([gdcm_hu(path) for path in files_in(tmp_path / "out")])
    assert not np.array_equal(from_files, noisy_hu())
    np.testing.assert_array_equal(np.rint(on_array(noisy_hu())), from_files)


@pytest.mark.parametrize("shape", [(24, 32), (4, 24, 32), (2, 2, 24, 32)])
@pytest.mark.parametrize("dtype", ["i2", ">i2", "f4", "f8"])
def test_any_shape_type_and_layout_gives_a_new_float32_array(shape, dtype):
    hu = np.asfortranarray(np.resize(noisy_hu(4), shape).astype(dtype))
    hu.flags.writeable = False
    result = on_array(hu, effect="none")
    np.testing.assert_array_equal(result, hu.astype(np.float32), strict=True)
    assert not np.shares_memory(result, hu)


def test_padding_and_nan_come_back_as_they_were():
    hu = noisy_hu(1)[0]
    hu[:4], hu[10, 10] = -2048, np.nan
    result = on_array(hu, effect="checker")
    assert (result[:4] == -2048).all()
    assert np.argwhere(np.isnan(result)).tolist() == [[10, 10]]


@pytest.mark.parametrize(
    ("hu", "options", "cause"),
    [
        (np.zeros(512), {}, "2, 3 or 4 axes"),
        (np.zeros((32, 32), bool), {}, "expected HU as numbers"),
        (np.zeros((32, 32, 3)), {}, "the last two axes must be rows and columns"),
        (np.zeros((32, 32)), {"spacing_mm": (0, 1)}, "must be positive"),
        (np.zeros((32, 32)), {"strenght": 1}, "is not an option of toy"),
    ],
)
def test_a_mistake_raises_a_usage_error(hu, options, cause):
    with pytest.raises(ldctkit.UsageError, match=cause):
        on_array(hu, **options)
