"""A model, ready to segment."""

import hashlib
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ..errors import blaming
from ..images.pieces import bounding_box, largest_pieces
from ..images.reading import Source, read_scan
from ..images.scan import Scan
from ..model.folder import ModelFolder
from ..model.plan import Plan
from ..model.provenance import Provenance
from ..networks.building import build_network, switch_off_logit_dropout
from ..networks.monte_carlo import has_dropout
from ..networks.weights import load_weights
from ..quality.familiarity import is_unfamiliar
from ..quality.verdict import Evidence
from ..system.files import digest_files
from ..system.hardware import place
from ..system.randomness import RANDOMNESS_LOCK, seeded
from ..transforms.preprocessing import Slices, preprocess
from ..version import __version__
from .masks import mask_from_levels, restore_probability, smooth_across_slices
from .segmentation import Segmentation
from .views import Look, Viewer


@dataclass(frozen=True)
class Answer:
    """What the network made of one image: (K, H, W, D) probabilities on its own grid, and the evidence about them."""

    probability: Tensor
    evidence: Evidence


class Model:
    """A plan and a network that has its weights.

    Attributes:
        digest: changes with the weights, the plan or the release, and so with anything that changes a result.
    """

    def __init__(self, plan: Plan, network: nn.Module, provenance: Provenance, digest: str = "") -> None:
        self.plan, self.task, self.network, self.provenance, self.digest = plan, plan.task, network, provenance, digest
        self.device = next(network.parameters()).device
        switch_off_logit_dropout(network, plan)
        self._passes_are_alike = not (has_dropout(network) or plan.views.mirror or len(set(plan.views.zooms)) > 1)

    @classmethod
    def load(cls, folder: ModelFolder, device: torch.device, options: Mapping[str, Any] | None = None) -> "Model":
        """`options` change the plan, as in `{"passes": 8}`."""
        plan = folder.plan.with_options(options) if options else folder.plan
        with RANDOMNESS_LOCK, seeded(0):
            network = build_network(plan.network, folder.root)
        load_weights(network, folder.weights)
        place(network.eval(), device)
        described = digest_files([folder.weights]) + plan.model_dump_json(exclude={"training", "reasons"}) + __version__
        return cls(plan, network, folder.provenance, hashlib.sha256(described.encode()).hexdigest()[:12])

    def __call__(self, source: Source | Scan) -> Segmentation:
        scan, slices = prepare(source, self.plan)
        return finish(scan, self.answer(slices), self.plan)

    def answer(self, slices: Slices, fresh_dropout: bool = False) -> Answer:
        """The same for one image every time, unless `fresh_dropout` asks for other samples."""
        with RANDOMNESS_LOCK, nullcontext() if fresh_dropout else seeded(self.plan.views.seed, self.device):
            look, has_rival = Viewer(slices, self.network, self.plan, self.device).look()
        probability = smooth_across_slices(look.probability, self.plan.clean_up.smooth_mm / slices.spacing[2])
        evidence = Evidence(look.agreement, has_rival, self._is_unfamiliar(slices, look), self._passes_are_alike)
        return Answer(probability.permute(1, 2, 3, 0), evidence)

    def _is_unfamiliar(self, slices: Slices, look: Look) -> bool:
        if self.provenance.appearance is None:
            return False
        box = bounding_box(largest_pieces((look.probability[0] > 0.5).any(dim=0).numpy()))
        photo = slices.pixels[None, ..., 0]
        return box is not None and is_unfamiliar(self.network, photo, box, self.provenance.appearance)


def prepare(source: Source | Scan, plan: Plan) -> tuple[Scan, Slices]:
    """Read and preprocess an image."""
    scan: Any = source if hasattr(source, "pixels") else read_scan(Path(source) if isinstance(source, str) else source)
    with blaming("the image" if scan is source else source):
        return scan, preprocess(scan, plan)


def finish(scan: Scan, answer: Answer, plan: Plan) -> Segmentation:
    """Resample the probabilities to the scan's grid, and only then decide each voxel's label."""
    levels = restore_probability(answer.probability, scan)
    return Segmentation(scan, plan, mask_from_levels(levels, plan), levels, answer.evidence)
