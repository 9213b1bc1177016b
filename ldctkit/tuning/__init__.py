"""See and steer F2N: the page of `ldctkit tune`."""
