"""Networks to and from the arrays of a weight file."""

from collections.abc import Callable
from typing import TypeVar

import torch
from torch import nn

from ldctkit.core.errors import LdctkitError
from ldctkit.methods.learned.network import DenoisingNetwork, normalisation_of
from ldctkit.weights.container import Arrays
from ldctkit.weights.model_file import Model

MAIN_NETWORK = "general"
Network = TypeVar("Network", bound=DenoisingNetwork)


def arrays_of(network: nn.Module) -> Arrays:
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def load_arrays(network: nn.Module, arrays: Arrays) -> None:
    network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})


def stored_network(build: Callable[..., Network], model: Model, name: str) -> Network:
    """`build` takes the model's architecture as keywords."""
    if model.normalisation != normalisation_of(model.architecture):
        raise LdctkitError("these weights expect inputs that this version does not make; upgrade ldctkit")
    try:
        network = build(**model.architecture)
        load_arrays(network, model.networks[name])
    except (KeyError, RuntimeError, TypeError, ValueError) as error:
        raise LdctkitError(f"the weight file's network {name!r} does not fit {model.method}") from error
    return network
