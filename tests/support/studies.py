"""Small reader studies. All answers in the tests are made up."""

from ldctkit.reader_study.options import StudyOptions
from ldctkit.reader_study.routes import PAGE, study_routes
from ldctkit.reader_study.scans import find_scans
from ldctkit.reader_study.study import Arm, Case, StoredScan, Study, create_study
from tests.support.browsers import serving

ARMS, PATIENTS, SHAPE = ("quarterdose", "filtered", "fulldose"), ("Anders", "Bianchi", "Castro"), (24, 32)


def new_study(arms, **options):
    folder = arms[0].parent / "study"
    labels = [arm.name for arm in arms]
    return folder, create_study(folder, arms, StudyOptions(**{"label": labels, "seed": 1, **options}))


def served_study(folder, warn=print):
    study = Study.load(folder)
    return serving(PAGE, study_routes(folder, study, find_scans(study, folder, ()), warn))


def paper_study(cases, arms, *, design="scores", repeats=0, seed=0):
    """One question, and no scans behind it."""
    case = Case((StoredScan("", "", 0),) * arms, "", (0, 1))
    return Study(
        design, ("Good?",), seed, repeats, tuple(Arm(name, "", "") for name in "ABCDE"[:arms]), (case,) * cases
    )
