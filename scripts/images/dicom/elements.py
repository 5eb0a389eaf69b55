"""Header values, taken as they are stored.

pydicom checks each value that it converts, and puts an invalid one in a warning or an error. Real headers are full
of invalid values, and some of them identify the patient, so text is read here without that conversion.
"""

import math

from pydicom import Dataset
from pydicom.datadict import dictionary_VR


def stored_bytes(dataset: Dataset, key: str | int) -> bytes:
    """An element's value without its padding; empty if the element is absent."""
    element = dataset.get_item(key)  # type: ignore[call-overload]
    value = b"" if element is None or element.value is None else element.value
    return (value if isinstance(value, bytes) else str(value).encode()).strip(b" \0")


def text(dataset: Dataset, key: str | int) -> str:
    return stored_bytes(dataset, key).decode("latin-1")


def words(dataset: Dataset, keyword: str) -> frozenset[str]:
    return frozenset(word.strip() for word in text(dataset, keyword).upper().split("\\")) - {""}


def numbers(dataset: Dataset, keyword: str) -> tuple[float, ...]:
    """An element's numbers; none if it is absent, empty or holds anything else."""
    if keyword not in dataset:
        return ()
    is_text = dictionary_VR(keyword) in ("DS", "IS")
    stored = text(dataset, keyword).split("\\") if is_text else dataset.get(keyword)
    try:
        values = tuple(float(value) for value in ([stored] if isinstance(stored, (int, float)) else stored or ()))
    except ValueError:
        return ()
    return values if all(map(math.isfinite, values)) else ()


def number(dataset: Dataset, keyword: str, default: float = 0.0) -> float:
    return next(iter(numbers(dataset, keyword)), default)


def first_item(dataset: Dataset, keyword: str) -> Dataset:
    return (dataset.get(keyword) or [Dataset()])[0]
