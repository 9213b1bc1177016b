"""DICOM: find, group, decode and derive. Read leniently, write strictly."""
