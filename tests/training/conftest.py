import pytest

from ldctkit.io.dicom.synthetic import write_synthetic_series
from tests.support.noise import noisy_body, textured_noise


@pytest.fixture
def write_scan():
    """Writes a small body with noise of its own. Scans of one size share positions."""

    def write(folder, slices=5, sigma_hu=10, side=96, turned=False, **attributes):
        clean, _, spacing_mm = noisy_body((side, side), slices)
        hu = clean.swapaxes(1, 2) if turned else clean
        hu = hu + textured_noise(hu.shape, sigma_hu, 0.5, seed=sigma_hu)
        write_synthetic_series(folder, hu, spacing_mm=spacing_mm, description=folder.name, attributes=attributes)
        return folder

    return write
