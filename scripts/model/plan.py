"""The plan: every choice that makes a model, as literal values.

No number has a default here. A stored plan holds them all, so a later release cannot change its masks unseen.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from ..errors import InputError, nearest
from ..system.files import read_record, write_record
from .schema import LiteralArguments, Schema, Share
from .searches import Search
from .steps import Step
from .task import Task

# Version 1 was a bundle's inference config; `format_1.py` reads that.
FORMAT_VERSION = 2


class Network(Schema):
    """Any installed `torch.nn.Module` class, by its full name, and what it is called with."""

    name: str
    arguments: LiteralArguments


class Views(Schema):
    """The Monte Carlo passes of inference, each with dropout on and on another view of the image.

    Attributes:
        passes: at least 2, as the confidence compares them.
        zooms: pass n sees the image enlarged by `zooms[n % len(zooms)]`.
        mirror: every second pass sees left and right swapped.
        tile_overlap: the share by which tiles overlap, where an image is larger than the patch.
        pad_to_multiple: for networks that need sides divisible by it.
        seed: of the dropout, which starts alike for each image, so that a batch gives what one image alone does.
    """

    passes: int = Field(ge=2)
    zooms: tuple[PositiveFloat, ...] = Field(min_length=1)
    mirror: bool
    tile_overlap: float = Field(ge=0, lt=1)
    pad_to_multiple: PositiveInt
    seed: int


class CleanUp(Schema):
    """What is done to the network's answer.

    Attributes:
        smooth_mm: the deviation of a Gaussian that smooths the probability across slices.
        pieces: keep only this many of the mask's largest connected pieces; None keeps all.
        corners_connect: for that count, voxels that touch at an edge or a corner are one piece too.
        pieces_per_structure: the same for single structures, before the mask is decided.
    """

    smooth_mm: NonNegativeFloat
    pieces: PositiveInt | None
    corners_connect: bool
    pieces_per_structure: dict[str, PositiveInt]


class Review(Schema):
    """When a result asks for review.

    Attributes:
        below: the passes agree less than this.
        proportion: the object's extent across the slices, over its width within them, lies outside this range.
            It is learnt from the training labels; None if they could not tell.
    """

    below: Share
    proportion: tuple[PositiveFloat, PositiveFloat] | None


class Training(Schema):
    """The numbers of `train.yaml` that depend on the task, or on the model that training starts from.

    Attributes:
        frozen_layers: submodules of the network that get no gradient.
        mix_zero: the intensity that the amplitude mix measures from.
        colour: how far the channels are augmented apart, as a share of each augmentation's strength.
        restyling: scales every change of intensity in the augmentation.
        scale_range: how much more, or less, of the image a patch covers.
        anywhere: the share of patches placed at random, which teaches the network what the object is not.
        centred: the other patches are centred on the object; otherwise on any point of it.
        flat: the share of patches that are one flat grey, as air and padding are.
        fixed_norms: the share of the steps, at the end, in which norm layers use their stored statistics.
    """

    epochs: PositiveInt
    learning_rate: PositiveFloat
    frozen_layers: list[str]
    mix_zero: float
    colour: NonNegativeFloat
    scale_range: tuple[PositiveFloat, PositiveFloat]
    anywhere: Share
    centred: bool
    restyling: NonNegativeFloat
    flat: Share
    fixed_norms: Share


# The options that name one value of a plan, and where it lies: in a part, or in the step of that name.
_OPTION_PLACES = {
    "patch": ("patch",),
    "precision": ("precision",),
    "fill": ("search", "fill"),
    "passes": ("views", "passes"),
    "smooth_mm": ("clean_up", "smooth_mm"),
    "pieces": ("clean_up", "pieces"),
    "review_below": ("review", "below"),
    **{
        name: ("training", name)
        for name in ("epochs", "learning_rate", "frozen_layers", "mix_zero", "colour", "restyling")
    },
}
_STEP_OPTIONS = {"pixel_mm": "resample", "longest_side": "resample", "context_mm": "to_network_input"}
PLAN_OPTIONS = (*_STEP_OPTIONS, *_OPTION_PLACES)


class Plan(Schema):
    """All that is needed, beside the weights, to turn an image into a mask.

    Attributes:
        patch: the side, in pixels, that the network trains on and looks closely at.
        precision: "auto" takes bfloat16 where the hardware has it.
        training: None for a model of release 0.1.0, which did not store these.
        reasons: why each choice was made, under the name of the option that overrules it.
    """

    task: Task
    network: Network
    preprocessing: tuple[Step, ...]
    patch: int = Field(ge=8, le=4096)
    search: Search
    views: Views
    clean_up: CleanUp
    review: Review
    precision: Literal["auto", "bf16", "float32"]
    training: Training | None
    reasons: dict[str, str] = {}

    @model_validator(mode="after")
    def _suits_the_task(self) -> Self:
        if self.search.way == "photo_pyramid" and self.task.is_volume:
            raise InputError("A photo_pyramid search needs a task of kind photo.")
        for name in (name for name in self.clean_up.pieces_per_structure if name not in self.task.structures):
            raise InputError(f"pieces_per_structure names '{name}', which is no structure of the task.")
        return self

    @property
    def pixel_mm(self) -> float | None:
        """The pixel size that the network sees; None where images are resized without regard to it."""
        return self._of_step("pixel_mm")

    @property
    def longest_side(self) -> int | None:
        return self._of_step("longest_side")

    @property
    def context_mm(self) -> float | None:
        return self._of_step("context_mm")

    @property
    def normalisation(self) -> str:
        return "hounsfield" if any(step.step == "scale_by_window" for step in self.preprocessing) else "tissue"

    def _of_step(self, option: str) -> Any:
        return next((getattr(step, option) for step in self.preprocessing if step.step == _STEP_OPTIONS[option]), None)

    @property
    def fill(self) -> float | None:
        """The share of the patch that the object is zoomed to; None where it keeps its size."""
        return self.search.fill if self.search.way == "photo_pyramid" else None

    def with_parts(self, parts: Mapping[str, Any]) -> Self:
        """A copy with other parts. A mapping changes only the keys that it names, unless it names another way."""
        content = self.model_dump()
        for name, part in parts.items():
            old = content.get(name)
            merges = isinstance(old, dict) and isinstance(part, dict) and part.get("way") in (None, old.get("way"))
            content[name] = {**content[name], **part} if merges else part
        return self.read(content, "The plan")

    def with_options(self, options: Mapping[str, Any]) -> Self:
        """A copy with the values that `PLAN_OPTIONS` name."""
        content = self.model_dump()
        resamplings = [step for step in content["preprocessing"] if step["step"] == "resample"]
        for name, value in options.items():
            if name in content["reasons"]:
                content["reasons"][name] = "set by an option"
            if name == "pieces":
                content["clean_up"]["pieces_per_structure"] = {}
            if name in _STEP_OPTIONS:
                for step in (step for step in content["preprocessing"] if step.get(name) is not None):
                    step[name] = value
            elif name == "fill" and self.fill is None:
                if value is not None:
                    raise InputError("fill applies only to a model that searches a photograph for one object.")
            elif name in _OPTION_PLACES:
                *section, key = _OPTION_PLACES[name]
                (content[section[0]] if section else content)[key] = value
            else:
                raise InputError(f"There is no option '{name}'.{nearest(name, PLAN_OPTIONS)}")
        # Slices that are resized to the patch follow it.
        for step in (step for step in resamplings if step["size"] == self.patch):
            step["size"] = content["patch"]
        return self.read(content, "The options")

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.read(read_record(path, newest=FORMAT_VERSION), path)

    def save(self, path: Path) -> None:
        write_record(path, self.model_dump(mode="json"), indent=2, version=FORMAT_VERSION)
