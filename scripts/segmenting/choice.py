"""Which model takes which image."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import InputError, NotAScanError
from ..model.folder import DEFAULT_MODELS, find_model
from ..system.files import StrPath, as_paths
from ..system.hardware import choose_device
from .ensemble import Ensemble
from .model import Model


class ModelsByKind:
    """The models that the user named; or else the shipped one for each kind of image, loaded when it is needed.

    Args:
        weights: a file to use in place of the one model's own weights.
        options: changes to each model's plan.
    """

    def __init__(
        self,
        named: StrPath | Sequence[StrPath] | None,
        weights: StrPath | None = None,
        device: str | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self._device, self._options, self._is_named = choose_device(device), options or {}, bool(named)
        folders = [find_model(name) for name in as_paths(named or DEFAULT_MODELS["volume"])]
        if weights is not None:
            if len(folders) > 1:
                raise InputError("--weights replaces the weights of one model, not of an ensemble.")
            folders = [folders[0].with_weights(weights)]
        self._by_kind: dict[str, Ensemble] = {}
        if named or weights is not None:
            ensemble = Ensemble([Model.load(folder, self._device, options) for folder in folders])
            self._by_kind[ensemble.task.kind] = ensemble
        elif options:
            # A wrong option stops the batch before it starts, and not each of its cases.
            find_model(DEFAULT_MODELS["photo" if "fill" in options else "volume"]).plan.with_options(options)

    def for_kind(self, kind: str) -> Ensemble:
        if kind not in self._by_kind:
            if self._is_named:
                (ensemble,) = self._by_kind.values()
                raise NotAScanError(f"it is a {kind}, and the {ensemble.task.name} model takes {ensemble.task.kind}s")
            self._by_kind[kind] = Ensemble.load(DEFAULT_MODELS[kind], str(self._device), self._options)
        return self._by_kind[kind]
