"""A model, ready to segment."""

import hashlib
import json
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from monai.bundle.config_parser import ConfigParser
from monai.data.meta_tensor import MetaTensor
from monai.inferers.inferer import Inferer
from monai.transforms.compose import Compose

from ..errors import InputError, input_error_behind
from ..images.pieces import bounding_box, largest_piece
from ..images.reading import Source
from ..images.scan import Scan
from ..model.folder import find_model, weights_file
from ..model.provenance import Provenance
from ..model.task import Task
from ..networks.monte_carlo import RANDOMNESS_LOCK, mean_pairwise_dice
from ..networks.weights import load_weights
from ..quality.familiarity import UNFAMILIAR, strangeness, texture
from ..settings.merging import merged_config
from ..settings.reading import Config, Verbatim, plain, with_dependencies
from ..system.files import StrPath, as_paths, digest_files
from ..system.hardware import place
from ..transforms.postprocessing import mask_from_levels
from ..version import __version__
from .segmentation import Segmentation

Prepared = dict[str, Any]


class Segmenter:
    """Runs the config's preprocessing, inferer and postprocessing on one image, as MONAI Label does.

    Args:
        bundle_root: holds `models/`.
        weights: a file to load in place of the bundle's own.
        review_below: results of lower confidence are flagged.
    """

    def __init__(
        self,
        task: Task,
        network: torch.nn.Module,
        preprocessing: Compose,
        inferer: Inferer,
        postprocessing: Compose,
        bundle_root: StrPath,
        weights: StrPath | None = None,
        device: str | torch.device = "cpu",
        review_below: float = 0.0,
    ) -> None:
        self.task, self.network, self.inferer = task, network, inferer
        self.preprocessing, self.postprocessing = preprocessing, postprocessing
        self.bundle_root, self.device, self.review_below = Path(bundle_root), device, review_below
        self.weights = weights_file(self.bundle_root, task.name) if weights is None else Path(weights)
        self.settings: Config = {}
        load_weights(network, self.weights)
        if self.provenance.task != task.name:
            raise InputError(f"{self.weights} segments {self.provenance.task}, but the config's task is {task.name}.")
        place(network.eval(), device)

    @cached_property
    def provenance(self) -> Provenance:
        return Provenance.of(self.weights)

    @cached_property
    def digest(self) -> str:
        """Changes with the weights, the settings or the release, and so with anything that changes a result."""
        settings = plain(with_dependencies(self.settings, self.settings.keys() & {"segmenter"}))
        for key in ("bundle_root", "weights", "device"):
            settings.pop(key, None)
        described = json.dumps([digest_files([self.weights]), settings, __version__], sort_keys=True)
        return hashlib.sha256(described.encode()).hexdigest()[:12]

    def prepare(self, source: Source | Scan) -> Prepared:
        return _apply(self.preprocessing.transforms, {"image": source})

    def infer(self, prepared: Prepared) -> Prepared:
        predicted = self.inferer(prepared["image"][None].to(self.device), self.network)[0]
        return {**prepared, "pred": predicted, "unfamiliar": self._is_unfamiliar(prepared["image"], predicted)}

    def _is_unfamiliar(self, image: MetaTensor, predicted: MetaTensor) -> bool:
        if self.provenance.appearance is None:
            return False
        box = bounding_box(largest_piece((predicted.as_tensor() > 0.5).any(dim=0).cpu().numpy()))
        if box is None:
            return False
        found = texture(self.network, image.as_tensor()[None, ..., 0], box)
        return strangeness(found, self.provenance.appearance) > UNFAMILIAR

    def finish(self, inferred: Prepared) -> Segmentation:
        result = _apply(self.postprocessing.transforms, inferred)
        scan, agreement = result["scan"], result["result"]["confidence"]
        mask = np.asarray(result["pred"]).reshape(scan.shape)
        return Segmentation(
            scan, self.task, mask, result["probability"], agreement, self.review_below, result["unfamiliar"]
        )


class Ensemble:
    """One or more models of one task. Their probabilities are averaged on the input's grid.

    The three steps are apart so that a batch can read and write while the network runs.
    """

    def __init__(self, members: Sequence[Segmenter]) -> None:
        self.members, self.task = members, members[0].task
        if any((m.task.kind, m.task.structure_values) != (self.task.kind, self.task.structure_values) for m in members):
            raise InputError(f"These models segment different things: {', '.join(m.task.name for m in members)}.")

    @property
    def digest(self) -> str:
        return "+".join(sorted(member.digest for member in self.members))

    def __call__(self, source: Source | Scan) -> Segmentation:
        return self.finish(self.infer(self.prepare(source)))

    def prepare(self, source: Source | Scan) -> list[Prepared]:
        first = self.members[0].prepare(source)
        return [first, *(member.prepare(first["scan"]) for member in self.members[1:])]

    def infer(self, prepared: list[Prepared]) -> list[Prepared]:
        return [member.infer(item) for member, item in zip(self.members, prepared, strict=True)]

    def finish(self, inferred: list[Prepared]) -> Segmentation:
        first, *others = results = [member.finish(item) for member, item in zip(self.members, inferred, strict=True)]
        if not others:
            return first
        total = sum(result.levels.astype(np.uint16) for result in results)
        levels = np.asarray((total + len(results) // 2) // len(results), np.uint8)
        mask = mask_from_levels(levels, self.task)
        between = mean_pairwise_dice(torch.from_numpy(np.stack([self.task.to_structures(r.mask) for r in results])))
        within = float(np.mean([result.agreement for result in results]))
        agreement = min(between, within) if mask.any() else 0.0
        unfamiliar = all(result.unfamiliar for result in results)
        return Segmentation(first.scan, self.task, mask, levels, agreement, first.review_below, unfamiliar)


def load_segmenter(model: StrPath, device: str | None = None, **options: Any) -> Segmenter:
    """The `segmenter` of a model's own inference config."""
    found = find_model(model)
    overrides = {**options, "bundle_root": Verbatim(found.root), "weights": Verbatim(found.weights)}
    config = merged_config(found.configs("inference"), {**overrides, **({"device": device} if device else {})})
    try:
        with RANDOMNESS_LOCK:
            segmenter: Segmenter = ConfigParser(config).get_parsed_content("segmenter")
    except RuntimeError as error:
        raise input_error_behind(error) or error from error.__cause__
    segmenter.settings = config
    return segmenter


def load_ensemble(models: StrPath | Sequence[StrPath], device: str | None = None) -> Ensemble:
    return Ensemble([load_segmenter(name, device) for name in as_paths(models)])


def _apply(transforms: Sequence[Callable[..., Any]], data: Prepared) -> Prepared:
    # `Compose` would bury an error's message and log the patient's header.
    for transform in transforms:
        data = transform(data)
    return data
