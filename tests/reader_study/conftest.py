import numpy as np
import pytest

from ldctkit.io.dicom.synthetic import write_synthetic_series
from tests.support.studies import ARMS, PATIENTS, SHAPE


@pytest.fixture
def arms(tmp_path):
    """Three patients in three arms. Every pixel is 100 times the patient's number, plus 10 times the arm's."""
    for arm, name in enumerate(ARMS):
        for case, patient in enumerate(PATIENTS):
            hu = np.full((3, *SHAPE), 100 * case + 10 * arm) + np.arange(3)[:, None, None]
            attributes = {"PatientName": patient, "PatientID": f"ID-{patient}"}
            write_synthetic_series(
                tmp_path / name / patient, hu, description=f"{name} {patient}", attributes=attributes
            )
    return [tmp_path / name for name in ARMS]
