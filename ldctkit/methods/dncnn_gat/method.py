"""DnCNN-GAT's factory and training plan."""

from functools import partial

from ldctkit.methods.dncnn_gat import ARCHITECTURE, PUBLISHED, SPEC
from ldctkit.methods.dncnn_gat.network import DnCnnGat
from ldctkit.methods.learned.inference import SingleNetworkMethod
from ldctkit.methods.learned.plan import train_single_network

load = partial(SingleNetworkMethod, SPEC.name, DnCnnGat)
train = partial(train_single_network, DnCnnGat, ARCHITECTURE, PUBLISHED)
