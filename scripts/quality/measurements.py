"""The numbers that are reported for a mask."""

import numpy as np

from ..images.scan import Scan
from ..model.task import Task


def measure(mask: np.ndarray, scan: Scan, task: Task) -> dict[str, float]:
    """Volumes in mL; or areas in pixels, and in mm² where the header gives a scale, with the cup-to-disc ratio."""
    structures = dict(zip(task.structures, task.to_structures(mask), strict=True))
    units: dict[str, float] = {"area_px": 1} if scan.is_photo else {"volume_ml": voxel_ml(scan)}
    if scan.is_photo and scan.pixel_mm:
        units["area_mm2"] = scan.pixel_mm[0] * scan.pixel_mm[1]
    counts = {name: int(np.count_nonzero(inside)) for name, inside in structures.items()}
    measured = {f"{name}_{unit}": count * size for unit, size in units.items() for name, count in counts.items()}
    if scan.is_photo and {"disc", "cup"} <= structures.keys() and counts["disc"]:
        cup, disc = (int(structures[name].any(axis=(0, 2)).sum()) for name in ("cup", "disc"))
        measured["vertical_cup_to_disc_ratio"] = cup / disc
    return measured


def voxel_ml(scan: Scan) -> float:
    return abs(float(np.linalg.det(scan.affine[:3, :3]))) / 1000
