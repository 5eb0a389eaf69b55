"""The model that a server holds."""

import threading
from pathlib import Path

from ..model.folder import WEIGHTS_FILE
from ..segmenting.ensemble import Ensemble
from ..segmenting.segmentation import Segmentation


class ServedModel:
    """Loads the bundle again whenever a training, in any process, has replaced its weights.

    Attributes:
        in_use: held by whoever segments or trains in this process, as both draw on the same random generators.
    """

    def __init__(self, bundle: Path) -> None:
        self.bundle, self.in_use = bundle, threading.RLock()
        self._loaded: tuple[int, Ensemble] | None = None

    def current(self) -> Ensemble:
        with self.in_use:
            written = (self.bundle / WEIGHTS_FILE).stat().st_mtime_ns
            if self._loaded is None or self._loaded[0] != written:
                self._loaded = written, Ensemble.load(self.bundle)
            return self._loaded[1]

    def segment(self, image: Path) -> Segmentation:
        with self.in_use:
            return self.current()(image)
