"""See and steer F2N: its maps as files, and the page of `ldctkit tune`."""
