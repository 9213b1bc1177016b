"""`ldctkit view`: any scans in the viewer."""
