"""Say what a file is that ldctkit does not read, and what to do about it."""

import zlib
from contextlib import suppress

from ldctkit.io.locations import DANGLING, Location

UNKNOWN = "not in a format that ldctkit reads"
_TO_NIFTI = "save it as NIfTI, for example in 3D Slicer"
_UNPACK = "unpack it and give the folder"
_BY_SUFFIX = {
    (".hdr", ".img", ".img.gz", ".hdr.gz"): f"part of an Analyze or NIfTI pair (.hdr and .img); {_TO_NIFTI}",
    (".mnc", ".mgh", ".mgz", ".gipl", ".gipl.gz", ".vtk", ".vti", ".mrc"): f"a volume in another format; {_TO_NIFTI}",
    (".isq", ".aim", ".txm", ".vff", ".vox"): "a micro-CT scanner's own file; export it as DICOM or TIFF in HU",
    (".raw", ".zraw", ".raw.gz", ".bin"): "bare data; if these are voxels, describe them in an .mhd or .nhdr header",
    (".npz",): "a NumPy archive; save the scan alone with numpy.save",
    (".mat",): "a MATLAB file; save the scan with niftiwrite",
    (".pt", ".pth", ".pkl", ".pickle"): "a pickle, which could run code; save the scan with numpy.save",
    (".jpg", ".jpeg", ".bmp", ".gif", ".webp"): "a picture of 8 bits, which holds no HU; export the scan as DICOM",
    (".mrb",): "a 3D Slicer scene; save its volume as NRRD",
    (".txt", ".md", ".csv", ".json", ".xml", ".htm", ".html", ".pdf", ".docx", ".xlsx"): "a document",
}
_BY_START = {
    b"NRRD000": "NRRD under another name; end its name with .nrrd",
    b"\x93NUMPY": "a NumPy array under another name; end its name with .npy",
    b"\x89HDF": "HDF5 under another name; end its name with .h5",
    b"ObjectType": "MetaImage under another name; end its name with .mha or .mhd",
    b"\x5c\x01\0\0": "NIfTI under another name; end its name with .nii",
    b"PK\x03\x04": "a zip under another name; if it holds scans, end its name with .zip",
}
_ARCHIVES = {b"7z\xbc\xaf": "a 7z archive", b"Rar!": "a RAR archive", b"\x28\xb5\x2f\xfd": "a Zstandard archive"}
_DISC_IMAGES = (".iso", ".dmg")


def describe_other(file: Location, start: bytes) -> tuple[str, bool]:
    """The reason for leaving a file out, and whether scans may be lost with it. `start` is its first bytes."""
    if file.size <= 0:
        return "a link that leads nowhere" if file.size == DANGLING else "an empty file", False
    name = file.name.lower()
    if start[:4] in _ARCHIVES or name.endswith(_DISC_IMAGES):
        return f"{_ARCHIVES.get(start[:4], 'a disc image')}, which is not read; {_UNPACK}", True
    if start.startswith(b"\x1f\x8b"):
        with suppress(zlib.error):
            inner = zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(start, 512)
            if inner[128:132] == b"DICM" or inner[257:262] == b"ustar" or inner.startswith(tuple(_BY_START)):
                return "a scan or an archive packed with gzip; unpack it with gunzip", True
    for suffixes, reason in _BY_SUFFIX.items():
        if name.endswith(suffixes):
            return reason, False
    return next((reason for magic, reason in _BY_START.items() if start.startswith(magic)), UNKNOWN), False
