"""Which model takes which image."""

from collections.abc import Callable, Sequence

from ..errors import InputError, NotAScanError
from ..model.folder import DEFAULT_MODELS, HOME, config_file, find_model
from ..settings.reading import Config, read_config
from ..system.files import StrPath, as_paths
from .model import Ensemble, Segmenter, load_segmenter

_OPTIONS_OF_EVERY_MODEL = ("passes", "precision", "review_below")


class ModelChoice:
    """The models that the user named; or else the bundle's own, and the shipped one for the other kind of image."""

    def __init__(self, own: Segmenter, named: StrPath | Sequence[StrPath] | None, config: Config) -> None:
        own.settings, stored = config, read_config(config_file("inference", own.bundle_root))
        options = {key: config[key] for key in _OPTIONS_OF_EVERY_MODEL if config.get(key) != stored.get(key)}
        self._load: Callable[[StrPath], Segmenter] = lambda name: load_segmenter(name, str(own.device), **options)
        names = [] if named is None else as_paths(named)
        members = [own if find_model(name).weights == own.weights else self._load(name) for name in names] or [own]
        if config["weights"] is not None and own not in members:
            raise InputError("Give either --model or --weights, not both.")
        self._chosen = Ensemble(members)
        self._by_kind: dict[str, Ensemble] = {self._chosen.task.kind: self._chosen}
        self._falls_back = named is None and own.bundle_root.resolve() == HOME and (HOME / "configs/tasks").exists()

    def for_kind(self, kind: str) -> Ensemble:
        if kind not in self._by_kind:
            if not self._falls_back:
                task = self._chosen.task
                raise NotAScanError(f"it is a {kind}, and the {task.name} model takes {task.kind}s")
            self._by_kind[kind] = Ensemble([self._load(DEFAULT_MODELS[kind])])
        return self._by_kind[kind]
