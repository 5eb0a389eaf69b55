"""Taking only the DICOM series that the user names."""

from collections.abc import Sequence
from dataclasses import replace

from ..errors import InputError
from ..images.dicom.series import DicomSeries
from .inputs import Input

NOT_ASKED_FOR = "it is not a series that --series names"
_MOST_SERIES_LISTED = 20


def take_series(inputs: Sequence[Input], wanted: Sequence[str]) -> list[Input]:
    """Mark the named series, and skip the other ones. Inputs that are not DICOM stay as they are."""
    if not wanted:
        return list(inputs)
    if unknown := [name for name in wanted if not any(_is_called(item, name) for item in inputs)]:
        raise InputError(f"No DICOM series is called '{unknown[0]}'. {_series_on_offer(inputs)}")

    def marked(item: Input) -> Input:
        if not isinstance(item.source, DicomSeries):
            return item
        is_wanted = any(_is_called(item, name) for name in wanted)
        return replace(item, is_asked_for=True) if is_wanted else replace(item, skip=NOT_ASKED_FOR)

    return [marked(item) for item in inputs]


def _is_called(item: Input, name: str) -> bool:
    series = item.source
    return isinstance(series, DicomSeries) and series.is_image and (name == item.name or series.matches(name))


def _series_on_offer(inputs: Sequence[Input]) -> str:
    series = [item.source for item in inputs if isinstance(item.source, DicomSeries) and item.source.is_image]
    if not series:
        return "These inputs hold no DICOM images, so leave out --series."
    described = list(dict.fromkeys(map(_describe, series)))
    more = f", and {len(described) - _MOST_SERIES_LISTED} more" if len(described) > _MOST_SERIES_LISTED else ""
    return f"Give the number or the description of one of these: {', '.join(described[:_MOST_SERIES_LISTED])}{more}."


def _describe(series: DicomSeries) -> str:
    first = series.instances[0]
    return f"{first.series_number} ({first.description})" if first.description else first.series_number
