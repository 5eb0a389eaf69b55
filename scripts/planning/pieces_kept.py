"""How many connected pieces of a mask are kept."""

from collections.abc import Sequence

from ..model.task import Task
from .profile import CaseProfile

_FEWEST_CASES = 5
_USUAL_SHARE = 0.9
_MOST_PIECES = 4


def usual_count(counts: Sequence[int]) -> int | None:
    """The number of pieces that nearly all labels have and none exceeds. Lesions, whose number varies, have none."""
    if len(counts) < _FEWEST_CASES or max(counts) > _MOST_PIECES:
        return None
    return max(counts) if counts.count(max(counts)) >= _USUAL_SHARE * len(counts) else None


def pieces_per_structure(profiles: Sequence[CaseProfile], task: Task) -> dict[str, int]:
    """Only for structures that nearly every case has: one that comes and goes, such as a tumour, may come twice."""
    counts = {
        name: [one.structures[name].pieces for one in profiles if name in one.structures] for name in task.structures
    }
    regular = {name: usual_count(seen) for name, seen in counts.items() if len(seen) >= _USUAL_SHARE * len(profiles)}
    return {name: count for name, count in regular.items() if count}
