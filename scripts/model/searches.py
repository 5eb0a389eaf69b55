"""The ways of finding the object before it is looked at closely. `segmenting/` carries them out."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from .schema import Schema, Share


class NoSearch(Schema):
    """Every slice is segmented whole: in tiles of the patch's size, or in one piece."""

    way: Literal["whole"] = "whole"
    in_tiles: bool


class VolumeSearch(Schema):
    """Segment a few slices, and take the strongest connected pieces as candidates.

    Attributes:
        step_mm: the distance between searched slices, unless fewer than `fewest_slices` would be searched.
        candidates: the most pieces that get a close look.
        certainty_power: a piece's strength is the sum of its probabilities to this power, so that a large
            doubtful piece loses to a small certain one.
        rival_share: a piece weaker than this share of the strongest is dropped.
        margin: the window's side, in widths of the piece; it is never smaller than the patch.
        widening: the window grows by this factor when the mask runs out of it.
        most_shrinking: a large window is shrunk by up to this factor, and then segmented in tiles.
        tie: candidates whose agreement differs by less are equally good, and the stronger one wins.
    """

    way: Literal["volume_search"] = "volume_search"
    step_mm: PositiveFloat
    fewest_slices: PositiveInt
    candidates: PositiveInt
    certainty_power: PositiveFloat
    rival_share: Share
    margin: PositiveFloat
    widening: float = Field(ge=1.1)
    most_shrinking: PositiveFloat
    tie: NonNegativeFloat


class PhotoPyramid(Schema):
    """Segment a photograph at several sizes, then zoom in on each candidate and keep the clearest.

    Attributes:
        fill: the share of the patch that the object spans, in training and in the close look.
        levels: the photograph's longer side at each size, in patches.
        candidates: the most pieces taken from each size.
        certainty_power: as in `VolumeSearch`.
        refinements: how often the candidates are centred again.
        finalists: how many of them go on after each time.
        size_tolerance: an object this much smaller or larger than `fill` says still counts as fully clear.
        speck_power: how hard a candidate is penalised for having to be enlarged.
        black: a candidate whose surroundings are darker than this is the camera's aperture.
    """

    way: Literal["photo_pyramid"] = "photo_pyramid"
    fill: float = Field(gt=0, le=1)
    levels: tuple[PositiveFloat, ...] = Field(min_length=1)
    candidates: PositiveInt
    certainty_power: PositiveFloat
    refinements: PositiveInt
    finalists: PositiveInt
    size_tolerance: float = Field(ge=0, lt=1)
    speck_power: NonNegativeFloat
    black: float


Search = Annotated[NoSearch | VolumeSearch | PhotoPyramid, Field(discriminator="way")]
