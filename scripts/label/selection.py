"""Choosing what to label next."""

import itertools
import logging
import threading
from pathlib import Path
from typing import Any

from monailabel.interfaces.datastore import Datastore
from monailabel.interfaces.tasks.scoring import ScoringMethod
from monailabel.interfaces.tasks.strategy import Strategy

from ..errors import InputError
from .served_model import ServedModel

logger = logging.getLogger(__name__)


class ConfidenceScoring(ScoringMethod):
    """Keeps each unlabelled image's confidence in the datastore, and renews it when model or image changes."""

    def __init__(self, model: ServedModel) -> None:
        super().__init__("The served model's confidence on each unlabelled image")
        self.model, self._lock = model, threading.Lock()

    def __call__(self, request: dict[str, Any], datastore: Datastore) -> dict[str, float]:
        with self._lock:
            scores = {image: self._score(image, datastore) for image in sorted(datastore.get_unlabeled_images())}
        return {image: score for image, score in scores.items() if score is not None}

    def _score(self, image: str, datastore: Datastore) -> float | None:
        model, path = self.model.current(), Path(datastore.get_image_uri(image))
        known, basis = datastore.get_image_info(image), f"{model.digest}-{path.stat().st_mtime_ns}"
        if known.get("confidence_basis") != basis:
            try:
                found = self.model.segment(path)
                known = {"confidence": found.confidence, "review": found.review_reasons}
            except InputError as error:
                logger.warning("Not offered for labelling: %s", error)
                known = {"confidence": None, "review": [str(error)]}
            datastore.update_image_info(image, {**known, "confidence_basis": basis})
        score: float | None = known["confidence"]
        return score


class LeastConfident(Strategy):
    """An image that was offered and got no label has been skipped. It comes again after all the others."""

    def __init__(self, scoring: ConfidenceScoring) -> None:
        super().__init__("The unlabelled image that the served model is least confident of")
        self.scoring, self._turns = scoring, itertools.count(1)
        self._last_offered: dict[str, int] = {}

    def __call__(self, request: dict[str, Any], datastore: Datastore) -> dict[str, Any] | None:
        scores = self.scoring(request, datastore)
        if not scores:
            return None
        image = min(scores, key=lambda image: (self._last_offered.get(image, 0), scores[image]))
        self._last_offered[image] = next(self._turns)
        return {"id": image, "confidence": scores[image]}
