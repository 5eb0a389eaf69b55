"""Which model takes which image."""

from collections.abc import Sequence

from ..bundles.config import Config
from ..bundles.layout import DEFAULT_MODELS, HOME, find_model
from ..errors import NotAScanError
from ..files import StrPath, as_paths
from .segmenter import Ensemble, Segmenter, load_ensemble, load_segmenter


class ModelChoice:
    """The models that the user named; or else the bundle's own, and the shipped one for the other kind of image."""

    def __init__(self, own: Segmenter, named: StrPath | Sequence[StrPath] | None, config: Config) -> None:
        own.settings, self._device = config, str(own.device)
        names = [] if named is None else as_paths(named)
        members = [own if find_model(n).weights == own.weights else load_segmenter(n, self._device) for n in names]
        self._chosen = Ensemble(members or [own])
        self._by_kind = {self._chosen.task.kind: self._chosen}
        self._falls_back = named is None and own.bundle_root.resolve() == HOME

    def for_kind(self, kind: str) -> Ensemble:
        if kind not in self._by_kind:
            if not (self._falls_back and (HOME / "models" / DEFAULT_MODELS["photo"]).exists()):
                task = self._chosen.task
                raise NotAScanError(f"it is a {kind}, and the {task.name} model takes {task.kind}s")
            self._by_kind[kind] = load_ensemble(DEFAULT_MODELS[kind], self._device)
        return self._by_kind[kind]
