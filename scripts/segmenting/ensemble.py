"""One or more models of one task, used as one."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from ..errors import InputError
from ..images.reading import Source
from ..images.scan import Scan
from ..model.folder import find_model
from ..networks.monte_carlo import mean_pairwise_dice
from ..quality.verdict import Evidence
from ..system.files import StrPath, as_paths
from ..system.hardware import choose_device
from ..transforms.preprocessing import Slices
from .masks import mask_from_levels
from .model import Answer, Model, finish, prepare
from .segmentation import Segmentation

# A scan on its way, with each member's input or answer.
Prepared = tuple[Scan, list[Slices]]
Answered = tuple[Scan, list[Answer]]


class Ensemble:
    """The members' probabilities are averaged on the input's grid.

    The three steps are apart so that a batch can read and write while the network runs.
    """

    def __init__(self, members: Sequence[Model]) -> None:
        self.members, self.plan, self.task = members, members[0].plan, members[0].task
        if any((m.task.kind, m.task.structure_values) != (self.task.kind, self.task.structure_values) for m in members):
            raise InputError(f"These models segment different things: {', '.join(m.task.name for m in members)}.")

    @classmethod
    def load(
        cls, models: StrPath | Sequence[StrPath], device: str | None = None, options: Mapping[str, Any] | None = None
    ) -> "Ensemble":
        return cls([Model.load(find_model(name), choose_device(device), options) for name in as_paths(models)])

    @property
    def digest(self) -> str:
        return "+".join(sorted(member.digest for member in self.members))

    def __call__(self, source: Source | Scan) -> Segmentation:
        return self.finish(self.infer(self.prepare(source)))

    def prepare(self, source: Source | Scan) -> Prepared:
        scan, first = prepare(source, self.plan)
        return scan, [first, *(prepare(scan, member.plan)[1] for member in self.members[1:])]

    def infer(self, prepared: Prepared) -> Answered:
        scan, inputs = prepared
        return scan, [member.answer(slices) for member, slices in zip(self.members, inputs, strict=True)]

    def finish(self, answered: Answered) -> Segmentation:
        scan, answers = answered
        each = [finish(scan, answer, member.plan) for member, answer in zip(self.members, answers, strict=True)]
        if len(each) == 1:
            return each[0]
        total = sum(one.levels.astype(np.uint16) for one in each)
        levels = np.asarray((total + len(each) // 2) // len(each), np.uint8)
        between = mean_pairwise_dice(torch.from_numpy(np.stack([self.task.to_structures(one.mask) for one in each])))
        evidence = Evidence.of_ensemble([one.evidence for one in each], between)
        return Segmentation(scan, self.plan, mask_from_levels(levels, self.plan), levels, evidence)
