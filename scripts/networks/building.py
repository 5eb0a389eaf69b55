"""From a plan's network to a `torch.nn.Module`."""

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.dropout import _DropoutNd

from ..errors import InputError, nearest
from ..model.plan import Network, Plan
from .monte_carlo import predict_without_dropout
from .paper_unet import PaperUNet
from .resnet_unet import ResNetUNet

_OWN_NETWORKS: dict[str, type[nn.Module]] = {"dgseg.ResNetUNet": ResNetUNet, "dgseg.PaperUNet": PaperUNet}
INPUT_CHANNELS = 3


def describe_network(target: str, arguments: Mapping[str, Any], model_root: Path | None = None) -> Network:
    """A config's `network_def` as a plan holds it. Our own networks' defaults are spelt out, as they may change."""
    package, _, short_name = target.rpartition(".")
    packages = {"": "monai.networks.nets", "scripts": "dgseg"}
    name = f"{packages.get(package, package)}.{short_name}"
    parameters = inspect.signature(_network_class(name, model_root)).parameters
    if not any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters.values()):
        for unknown in (key for key in arguments if key not in parameters):
            raise InputError(f"{short_name} has no argument '{unknown}'.{nearest(unknown, parameters)}")
    defaults = {key: parameter.default for key, parameter in parameters.items()} if name in _OWN_NETWORKS else {}
    listed = {
        key: list(value) if isinstance(value, tuple) else value for key, value in {**defaults, **arguments}.items()
    }
    return Network.read({"name": name, "arguments": listed}, "network_def")


def build_network(network: Network, model_root: Path | None = None) -> nn.Module:
    """With random weights. Its class must be installed: code that lies in `model_root` is never imported."""
    network_class = _network_class(network.name, model_root)
    try:
        return network_class(**network.arguments)
    except (TypeError, ValueError) as error:
        raise InputError(f"The network {network.name} cannot be built from its arguments: {error}") from error


def network_to_train(network: nn.Module, plan: Plan, frozen_layers: Sequence[str]) -> nn.Module:
    """`network` itself, with no gradient for the named submodules. Their norm statistics still follow the data."""
    modules = dict(network.named_modules())
    for name in frozen_layers:
        if name not in modules:
            raise InputError(f"frozen_layers names '{name}', which the network lacks.{nearest(name, modules)}")
        modules[name].requires_grad_(False)
    switch_off_logit_dropout(network, plan)
    return network


def switch_off_logit_dropout(network: nn.Module, plan: Plan) -> None:
    """A dropped logit is a probability of one half, so it would read as the highest uncertainty. DynUNet does this."""
    if plan.network.name in _OWN_NETWORKS:
        return
    shapes: dict[nn.Module, torch.Size] = {}

    def note_shape(module: nn.Module, inputs: Any, output: Tensor) -> None:
        shapes[module] = output.shape

    hooks = [module.register_forward_hook(note_shape) for module in network.modules() if isinstance(module, _DropoutNd)]
    side = plan.patch + -plan.patch % plan.views.pad_to_multiple
    try:
        blank = torch.zeros(1, INPUT_CHANNELS, side, side, device=next(network.parameters()).device)
        logits_shape = predict_without_dropout(network, blank).shape
    finally:
        for hook in hooks:
            hook.remove()
    for module in (module for module, shape in shapes.items() if shape == logits_shape):
        module.p = 0.0  # type: ignore[assignment]


def _network_class(name: str, model_root: Path | None = None) -> type[nn.Module]:
    if name in _OWN_NETWORKS:
        return _OWN_NETWORKS[name]
    module_name, _, class_name = name.rpartition(".")
    # Importing a package's `__main__` would run it as a program.
    if not all(part.isidentifier() and part != "__main__" for part in module_name.split(".")):
        raise InputError(f"The network '{name}' is not the full name of an installed class.")
    if model_root is not None and _lies_in(module_name.partition(".")[0], model_root):
        raise InputError(f"The code of the network '{name}' lies in the model's folder. Install it instead.")
    try:
        module = importlib.import_module(module_name)
    except ImportError as error:
        raise InputError(f"The network '{name}' is not installed here: {error}.") from None
    found = getattr(module, class_name, None)
    if not (isinstance(found, type) and issubclass(found, nn.Module)):
        raise InputError(f"The network '{name}' is no torch.nn.Module class.{nearest(class_name, dir(module))}")
    return found


def _lies_in(package: str, folder: Path) -> bool:
    """`python -m` imports from the current folder, which may be the model's. An environment below it is no model."""
    found = None if package in sys.modules else importlib.util.find_spec(package)
    places = (
        [Path(place).resolve() for place in found.submodule_search_locations or [found.origin or "/"]] if found else []
    )
    environment = Path(sys.prefix).resolve()
    return any(place.is_relative_to(folder.resolve()) and not place.is_relative_to(environment) for place in places)
