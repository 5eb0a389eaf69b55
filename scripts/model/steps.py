"""The steps of preprocessing, as a plan lists them. `transforms/preprocessing.py` carries them out."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from ..errors import InputError
from .schema import LiteralArguments, Schema

Percentile = Annotated[float, Field(ge=0, le=100)]


class ScaleByPercentile(Schema):
    """Map two percentiles to 0 and 1, and clip at 0 and `ceiling`. NaN becomes 0.

    Attributes:
        lower: the percentile that becomes 0; None keeps black where it is.
        upper: the percentile that becomes 1. With 0 and 100 this is min-max scaling.
        ceiling: bounds a stray huge voxel before resampling spreads it.
        channel_wise: scale each channel apart, which balances a photograph's colours.
        padding_gap: the lowest value counts as padding, and moves no percentile, if it lies this share of the
            image's range below all others.
        sample_voxels: the percentiles are taken from about this many voxels.
    """

    step: Literal["scale_by_percentile"] = "scale_by_percentile"
    lower: Percentile | None
    upper: Percentile
    ceiling: PositiveFloat
    channel_wise: bool
    padding_gap: PositiveFloat
    sample_voxels: PositiveInt


class ScaleByWindow(Schema):
    """Map `low` to 0 and `high` to 1, and clip there: for fixed units, such as a CT's. NaN becomes 0."""

    step: Literal["scale_by_window"] = "scale_by_window"
    low: float
    high: float

    @model_validator(mode="after")
    def _is_open(self) -> Self:
        if self.low >= self.high:
            raise InputError("An intensity window's low must lie below its high.")
        return self


class Resample(Schema):
    """Resample in plane; slices stay as they were acquired. One of the three sizes is given.

    Attributes:
        pixel_mm: to this physical pixel size.
        size: to this many pixels on both sides.
        longest_side: shrink, keeping the aspect ratio, until no side is longer.
    """

    step: Literal["resample"] = "resample"
    pixel_mm: PositiveFloat | None = None
    size: PositiveInt | None = None
    longest_side: PositiveInt | None = None

    @model_validator(mode="after")
    def _has_one_size(self) -> Self:
        if [self.pixel_mm, self.size, self.longest_side].count(None) != 2:
            raise InputError("Resampling takes exactly one of pixel_mm, size and longest_side.")
        return self


class FlattenShading(Schema):
    """Divide by the brightness of the surrounding tissue, which removes a coil's shading.

    Attributes:
        sigma_mm: the deviation of the Gaussian that the brightness is averaged over.
        tissue_divisor: tissue of that brightness becomes 1 / tissue_divisor.
        floor: added to the divisor, so that the noise of empty regions stays dark.
        coarsening: the brightness is estimated on a grid this many times coarser in plane.
    """

    step: Literal["flatten_shading"] = "flatten_shading"
    sigma_mm: PositiveFloat
    tissue_divisor: PositiveFloat
    floor: PositiveFloat
    coarsening: PositiveInt


class MonaiIntensity(Schema):
    """One of MONAI's fixed intensity transforms, such as `ScaleIntensityRange`."""

    step: Literal["monai_intensity"] = "monai_intensity"
    name: str
    arguments: LiteralArguments


class ToNetworkInput(Schema):
    """Map 0 to 1 onto [-1, 1]; a one-channel volume gets the slices below and above as channels.

    Attributes:
        context_mm: neighbours are taken about this far away, whatever the slice thickness; with None they are
            the adjacent slices. The end slices stand in for their missing neighbours.
    """

    step: Literal["to_network_input"] = "to_network_input"
    context_mm: PositiveFloat | None


Step = Annotated[
    ScaleByPercentile | ScaleByWindow | Resample | FlattenShading | MonaiIntensity | ToNetworkInput,
    Field(discriminator="step"),
]
