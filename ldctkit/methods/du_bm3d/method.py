"""DU-BM3D's factory and training plan."""

from functools import partial

from ldctkit.methods.du_bm3d import ARCHITECTURE, PUBLISHED, SPEC
from ldctkit.methods.du_bm3d.network import DuBm3d
from ldctkit.methods.learned.inference import SingleNetworkMethod
from ldctkit.methods.learned.plan import train_single_network

load = partial(SingleNetworkMethod, SPEC.name, DuBm3d)
train = partial(train_single_network, DuBm3d, ARCHITECTURE, PUBLISHED)
