import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from ldctkit.evaluation.inception import Inception, WeightsUnavailableError
from ldctkit.methods.registry import find_method
from tests.support.methods import TOY
from tests.support.scans import clean_body, noisy_body, save


@pytest.fixture(scope="session")
def versions():
    """One phantom at two doses, and what three imagined methods made of the lower."""
    low = noisy_body(30)
    hu = {
        "full": noisy_body(10, seed=1),
        "low": low,
        "ideal": 0.25 * low + 0.75 * clean_body(),
        "blur": gaussian_filter(low, (0, 1, 1)),
        "shift": low + 5,
    }
    return {name: np.rint(values) for name, values in hu.items()}


@pytest.fixture(scope="session")
def scans(versions, tmp_path_factory):
    """A folder with a DICOM series of each of the versions."""
    root = tmp_path_factory.mktemp("scans")
    for name, hu in versions.items():
        save(root / name, hu, description="Liver")
    return root


@pytest.fixture(scope="session")
def inception():
    try:
        return Inception(None, "cpu")
    except WeightsUnavailableError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def toy_installed():
    """The toy method can be found by its name."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ldctkit.methods.denoising.find_method", lambda name: TOY if name == "toy" else find_method(name))
        yield
