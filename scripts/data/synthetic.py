"""Synthetic multi-site scans for the demo and the tests. They are drawings, not anatomy."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from ..images.scan import Scan
from ..images.writing import encode_mask
from ..system.files import write_bytes


@dataclass(frozen=True)
class Scanner:
    spacing_mm: tuple[float, float, float]
    shape: tuple[int, int, int]
    gamma: float
    coil: float  # how much brighter it is behind the gland
    noise: float
    gain: float


SITES = {
    "site_a": Scanner((0.9, 0.9, 4.0), (168, 160, 16), gamma=1.0, coil=0.0, noise=0.03, gain=700),
    "site_b": Scanner((1.4, 1.4, 3.0), (112, 120, 20), gamma=0.7, coil=0.8, noise=0.05, gain=2400),
    "site_c": Scanner((1.1, 1.1, 5.0), (160, 150, 13), gamma=1.3, coil=0.3, noise=0.02, gain=300),
    "site_d": Scanner((0.75, 0.75, 3.5), (190, 200, 18), gamma=1.5, coil=2.0, noise=0.06, gain=1200),
}


def draw_case(scanner: Scanner, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """An int16 image and its mask: a lumpy two-zone gland between a bright and a dark neighbour."""
    axes = [(np.arange(n) - n / 2) * mm for n, mm in zip(scanner.shape, scanner.spacing_mm, strict=True)]
    position = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).astype(np.float32)

    def texture(scale_mm: float) -> np.ndarray:
        field = ndimage.gaussian_filter(random.standard_normal(scanner.shape), scale_mm / np.array(scanner.spacing_mm))
        return field / field.std()

    lumps = 0.06 * texture(8)

    def blob(centre: np.ndarray, radii: np.ndarray) -> np.ndarray:
        return np.linalg.norm((position - centre) / radii, axis=-1) + lumps < 1

    centre, radii = random.uniform(-1, 1, 3) * (14, 12, 4), random.uniform((19, 15, 15), (28, 22, 22))
    behind = centre + (0, radii[1] + 11, 0)
    gland = blob(centre, radii)
    image = 0.42 + 0.1 * texture(5)
    image[blob(centre + (0, -radii[1] - 12, 16), np.array([26, 18, 20]))] = 0.9
    image[blob(behind, np.array([13, 11, 200]))] = 0.12
    image[gland] = 0.72
    image[gland & blob(centre - (0, 4, 0), 0.68 * radii)] = 0.52
    image = ndimage.gaussian_filter(image + 0.05 * texture(1.5), (0.7, 0.7, 0)).clip(0) ** scanner.gamma
    image *= 1 + scanner.coil * np.exp(-np.linalg.norm((position - behind)[..., :2], axis=-1) / 30)
    image = np.abs(image + scanner.noise * random.standard_normal(scanner.shape))
    return (image * scanner.gain).astype(np.int16), gland.astype(np.uint8)


def write_synthetic_sites(folder: Path, cases_per_site: int = 6) -> Path:
    """Write `<site>/caseNN.nii.gz` and `caseNN_segmentation.nii.gz`, the same on every call."""
    for site_number, (site, scanner) in enumerate(SITES.items()):
        affine = np.diag([*np.multiply(scanner.spacing_mm, (-1, -1, 1)), 1])
        for number in range(cases_per_site):
            image, mask = draw_case(scanner, np.random.default_rng([site_number, number]))
            scan = Scan(image[None], affine)
            write_bytes(folder / site / f"case{number:02}.nii.gz", encode_mask(image, scan))
            write_bytes(folder / site / f"case{number:02}_segmentation.nii.gz", encode_mask(mask, scan))
    return folder
