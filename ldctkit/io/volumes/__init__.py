"""NIfTI, NRRD and MetaImage, through SimpleITK. Each file is one series, held in memory whole."""
