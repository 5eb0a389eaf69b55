"""Which labels surround which, since swapped classes show that way."""

import numpy as np

from ...images.pieces import bounding_box
from ...images.scan import Scan
from ...model.task import Task

# A ring shares under half of its outline with what it holds; what it holds shares nearly all.
_ENCLOSED_SHARE = 0.8
# In pixel edges. A speck of a few pixels is a slip of the brush, not a class.
_SHORTEST_OUTLINE = 24
_VALUES = 256


def enclosures(mask: np.ndarray, scan: Scan, task: Task) -> frozenset[tuple[str, str]]:
    """The (outer, inner) labels for which, within the slices, the outer lines nearly all of the inner's outline."""
    labels = {label: value for label, value in task.label_values.items() if value}
    slices = scan.to_slice_order(mask[None])[0]
    box = bounding_box(slices) if len(labels) > 1 else None
    if box is None:
        return frozenset()
    padded = np.pad(slices[box], ((1, 1), (1, 1), (0, 0)))
    contacts = np.zeros((_VALUES, _VALUES), int)
    for first, second in ((padded[1:], padded[:-1]), (padded[:, 1:], padded[:, :-1])):
        differ = first != second
        np.add.at(contacts, (first[differ], second[differ]), 1)
    contacts = contacts + contacts.T
    outlines = contacts.sum(axis=1)
    return frozenset(
        (outer, inner)
        for inner, inner_value in labels.items()
        for outer, outer_value in labels.items()
        if outlines[inner_value] >= _SHORTEST_OUTLINE
        and contacts[inner_value, outer_value] >= _ENCLOSED_SHARE * outlines[inner_value]
    )
