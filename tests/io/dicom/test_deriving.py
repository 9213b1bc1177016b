"""What a derived image keeps, changes and drops."""

import pydicom
import pytest
from pydicom import uid

from tests.support.enhanced import item
from tests.support.exports import denoise_with_toy, edit, files_in, small_series, validator_errors


@pytest.fixture
def derive(tmp_path):
    """The source and its derived image."""

    def derive(keep_private=False, **attributes):
        (source,) = small_series(tmp_path / "in", 1, description="Abdomen", **attributes)
        denoise_with_toy(source, tmp_path / "new", keep_private=keep_private)
        return pydicom.dcmread(source), pydicom.dcmread(tmp_path / "new")

    return derive


def test_it_says_what_it_is_and_where_it_came_from(derive, tmp_path):
    old, new = derive(Manufacturer="Maker", DeviceSerialNumber="77", StationName="CT1")
    assert new.ImageType == ["DERIVED", "SECONDARY", "AXIAL"]
    assert (new.SeriesDescription, new.SeriesNumber % 1000) == ("Abdomen [denoised toy]", 1)
    assert "method=toy strength=1" in new.DerivationDescription
    assert "toy record" in new.DerivationDescription
    assert new.DerivationCodeSequence[0].CodeValue == "113087"
    (source,) = new.SourceImageSequence
    assert (source.ReferencedSOPInstanceUID, source.SpatialLocationsPreserved) == (old.SOPInstanceUID, "YES")
    assert source.PurposeOfReferenceCodeSequence[0].CodeValue == "121322"
    (scanner,) = new.ContributingEquipmentSequence
    assert (scanner.Manufacturer, scanner.DeviceSerialNumber, scanner.StationName) == ("Maker", "77", "CT1")
    assert scanner.PurposeOfReferenceCodeSequence[0].CodeValue == "109101"
    assert (new.Manufacturer, "StationName" in new) == ("ldctkit", False)
    assert (new.preamble, new.file_meta.TransferSyntaxUID) == (bytes(128), uid.ExplicitVRLittleEndian)
    assert new.file_meta.MediaStorageSOPInstanceUID == new.SOPInstanceUID
    assert validator_errors(tmp_path / "new") == set()


def test_nothing_else_changes(derive):
    old, new = derive(KVP=120, ConvolutionKernel="B30f", ImageComments="first line\r\nsecond line")
    changed = {element.keyword for element in old if new.get(element.tag) != element}
    assert changed == {
        "ImageType",
        "SOPInstanceUID",
        "SeriesInstanceUID",
        "SeriesNumber",
        "SeriesDescription",
        "PixelData",
    }


def test_uids_repeat_for_one_request_and_differ_for_all_others(tmp_path):
    paths = small_series(tmp_path / "in", 2)

    def uids(name, **options):
        denoise_with_toy(tmp_path / "in", tmp_path / name, **options)
        return uids_in(tmp_path / name)

    def uids_in(folder):
        images = [pydicom.dcmread(path) for path in files_in(folder)]
        return {image[keyword].value for image in images for keyword in ("SOPInstanceUID", "SeriesInstanceUID")}

    found = [uids("first"), uids("strength", strength=0.5), uids("seed", seed=1), uids("effect", effect="checker")]
    assert uids("again") == found[0]
    found.append(uids_in(tmp_path / "in"))
    edit(paths[1], PixelData=bytes(24 * 32 * 2))
    found.append(uids("other pixels"))
    assert len(set().union(*found)) == 3 * len(found)
    assert all(value.is_valid and value.startswith("2.25.") for value in found[0])


@pytest.mark.parametrize(
    ("character_set", "name", "description"),
    [
        ("ISO_IR 100", "Müller^Jörg", "Schädel"),
        ("ISO_IR 144", "Иванов^Иван", "Грудь"),
        ("ISO_IR 192", "王^小東", "腹部" * 30),
        ("GB18030", "王^小东", "腹部"),
        (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎", "腹部"),
        (["", "ISO 2022 IR 149"], "Hong^Gildong=洪^吉洞", "복부"),
    ],
)
@pytest.mark.filterwarnings("ignore:The value length")
def test_text_survives_in_the_sources_character_set(derive, character_set, name, description):
    old, new = derive(
        SpecificCharacterSet=character_set, PatientName=name, SeriesDescription=description, InstitutionName=name
    )
    assert new.get_item("PatientName").value == old.get_item("PatientName").value
    assert new.PatientName == new.ContributingEquipmentSequence[0].InstitutionName == name
    assert new.SeriesDescription.startswith(description[:10])
    assert new.SeriesDescription.endswith("[denoised toy]")
    assert len(new.SeriesDescription) <= 64


def test_stale_attributes_go_and_missing_type_2_come_empty(derive):
    icon = item(Rows=8, Columns=8)
    _, new = derive(LargestImagePixelValue=99, IconImageSequence=[icon], PatientBirthDate=None, KVP=None)
    assert "LargestImagePixelValue" not in new
    assert "IconImageSequence" not in new
    assert new["PatientBirthDate"].is_empty
    assert new["KVP"].is_empty


def test_a_mono_energetic_image_keeps_its_fourth_value_and_the_lossy_flag_stays(derive):
    _, new = derive(ImageType=["ORIGINAL", "PRIMARY", "AXIAL", "VMI"], LossyImageCompression="01")
    assert (new.ImageType, new.LossyImageCompression) == (["DERIVED", "SECONDARY", "AXIAL", "VMI"], "01")


@pytest.mark.parametrize("keep", [False, True])
def test_private_tags_are_dropped_at_any_depth_unless_asked_for(tmp_path, keep):
    (source,) = small_series(tmp_path / "in", 1)
    image = pydicom.dcmread(source)
    image.ReferencedStudySequence = [item()]
    for dataset in (image, image.ReferencedStudySequence[0]):
        dataset.private_block(0x0099, "MAKER", create=True).add_new(1, "LO", "secret")
    image.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    image.save_as(source)
    denoise_with_toy(source, tmp_path / "new", keep_private=keep)
    assert (tmp_path / "new").read_bytes().count(b"secret") == 2 * keep


def test_deriving_twice_keeps_the_scanner_on_record(derive, tmp_path):
    _, first = derive(Manufacturer="Maker")
    denoise_with_toy(tmp_path / "new", tmp_path / "twice", again=True)
    second = pydicom.dcmread(tmp_path / "twice")
    assert [device.Manufacturer for device in second.ContributingEquipmentSequence] == ["Maker", "ldctkit"]
    assert [source.ReferencedSOPInstanceUID for source in second.SourceImageSequence] == [first.SOPInstanceUID]


def test_each_method_and_setting_has_its_own_series_number(tmp_path):
    small_series(tmp_path / "in", 1)
    numbers = []
    for run, options in enumerate([{}, {}, {"strength": 0.5}, {"effect": "checker"}, {"seed": 1}]):
        denoise_with_toy(tmp_path / "in", tmp_path / str(run), **options)
        numbers.append(pydicom.dcmread(tmp_path / f"{run}/0001.dcm").SeriesNumber)
    assert numbers[0] == numbers[1]
    assert len({1, *numbers}) == 5
