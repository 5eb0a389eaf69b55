"""Segmenting files and folders: what every interface calls."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..segmenting.choice import ModelsByKind
from ..system import ranks
from ..system.files import StrPath
from .case_record import CaseRow
from .discovery import find_inputs
from .runner import run_batch


def predict(
    inputs: StrPath | Sequence[StrPath],
    output: StrPath,
    model: StrPath | Sequence[StrPath] | None = None,
    *,
    probabilities: bool = False,
    dicom_seg: bool = False,
    series: str | Sequence[str] = (),
    weights: StrPath | None = None,
    device: str | None = None,
    **options: Any,
) -> list[CaseRow]:
    """Write masks, uncertainty maps, `cases.csv` and `report.html`; a repeat does only what is missing or changed.

    Returns the rows of these inputs. If one of them failed, `InputError` is raised once the rest is written.

    Args:
        inputs: files and folders.
        output: the folder for the results.
        model: "prostate", "fundus", or a run's or an export's folder; several make an ensemble. By default,
            volumes get the prostate model and photographs the fundus one.
        probabilities: also write each structure's probability.
        dicom_seg: also write a DICOM SEG for each DICOM series.
        series: segment only these DICOM series, by number, UID or description.
        weights: a file to use in place of the model's own weights.
        device: by default a GPU if there is one.
        options: values of the model's plan to change, such as `passes`, `precision` or `review_below`.
    """
    ranks.join(device)
    models = ModelsByKind(model, weights, device, options)
    wanted = series if isinstance(series, (list, tuple)) else [str(series)]
    return run_batch(find_inputs(inputs), Path(output).expanduser(), models, probabilities, dicom_seg, wanted)
