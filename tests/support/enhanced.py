"""Build Enhanced CT and Legacy Converted Enhanced CT files, which no public export offers in HU."""

import numpy as np
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset


def item(**values):
    dataset = Dataset()
    dataset.update(values)
    return dataset


def enhanced_ct(stored, z_mm, rescales, *, legacy=False, temporal=None, sop_uid="2.25.14"):
    """One (slope, intercept) in `rescales` goes into the shared group; several go into the frames' own."""
    kind = {
        "PixelPresentation": "MONOCHROME",
        "VolumetricProperties": "VOLUME",
        "VolumeBasedCalculationTechnique": "NONE",
    }
    image_type = ["ORIGINAL", "PRIMARY", "VOLUME", "NONE"]
    region = item(CodeValue="818981001", CodingSchemeDesignator="SCT", CodeMeaning="Abdomen")
    shared = item(
        PixelMeasuresSequence=[item(PixelSpacing=[0.5, 0.8], SliceThickness=2)],
        PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
        CTImageFrameTypeSequence=[item(FrameType=image_type, **kind)],
        FrameAnatomySequence=[item(AnatomicRegionSequence=[region], FrameLaterality="U")],
        IrradiationEventIdentificationSequence=[item(IrradiationEventUID="2.25.15")],
    )
    frames = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[-10, -20, z])],
            FrameContentSequence=[item(DimensionIndexValues=number + 1, TemporalPositionIndex=index)],
        )
        for number, (z, index) in enumerate(zip(z_mm, temporal or [1] * len(z_mm), strict=True))
    ]
    for group, (slope, intercept) in zip([shared] if len(rescales) == 1 else frames, rescales, strict=True):
        rescale = item(RescaleSlope=slope, RescaleIntercept=intercept, RescaleType="HU")
        group.PixelValueTransformationSequence = [rescale]
    organization = {"DimensionOrganizationUID": "2.25.16"}
    image = item(
        SOPClassUID=uid.LegacyConvertedEnhancedCTImageStorage if legacy else uid.EnhancedCTImageStorage,
        SOPInstanceUID=sop_uid,
        StudyInstanceUID="2.25.11",
        SeriesInstanceUID="2.25.12",
        FrameOfReferenceUID="2.25.13",
        PatientName="Phantom^Enhanced",
        PatientID="ENHANCED",
        PatientPosition="HFS",
        Modality="CT",
        SeriesNumber=4,
        InstanceNumber=1,
        ImageType=image_type,
        ContentDate="20000101",
        ContentTime="120000",
        ContentQualification="PRODUCT",
        BurnedInAnnotation="NO",
        LossyImageCompression="00",
        PresentationLUTShape="IDENTITY",
        Manufacturer="Maker",
        ManufacturerModelName="Model",
        DeviceSerialNumber="7",
        SoftwareVersions="1",
        DimensionOrganizationSequence=[item(**organization)],
        DimensionIndexSequence=[
            item(DimensionIndexPointer=0x00200032, FunctionalGroupPointer=0x00209113, **organization)
        ],
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=frames,
        **kind,
    )
    if legacy:
        shared.UnassignedSharedConvertedAttributesSequence = [item(KVP=120)]
        for number, frame in enumerate(frames):
            origin = item(ReferencedSOPClassUID=uid.CTImageStorage, ReferencedSOPInstanceUID=f"2.25.{100 + number}")
            frame.ConversionSourceAttributesSequence = [origin]
            frame.UnassignedPerFrameConvertedAttributesSequence = [item(SliceLocation=z_mm[number])]
            frame.UnassignedPerFrameConvertedAttributesSequence[0].add_new("LargestImagePixelValue", "US", 4095)
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    image.set_pixel_data(np.asarray(stored, np.uint16), "MONOCHROME2", 12, generate_instance_uid=False)
    image.NumberOfFrames = len(frames)
    return image
