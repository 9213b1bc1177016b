"""`denoise --maps`: the widths that F2N used, as volumes and a figure."""
