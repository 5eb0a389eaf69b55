"""Masks and maps as file content, on the grid of the scan that they belong to."""

import gzip
import io
from typing import Any

import nibabel
import numpy as np
from PIL import Image

from .scan import Scan

# Distinct to colour-blind readers too. Mask values past the end reuse them.
LABEL_COLOURS = ((0, 200, 255), (120, 255, 90), (255, 120, 220), (255, 255, 255))
_GEOMETRY_FIELDS = (
    *("pixdim", "xyzt_units", "qform_code", "sform_code", "srow_x", "srow_y", "srow_z"),
    *("quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
)


def output_suffix(kind: str) -> str:
    return ".png" if kind == "photo" else ".nii.gz"


def encode_mask(mask: np.ndarray, scan: Scan) -> bytes:
    """A uint8 NIfTI file, or a palette PNG whose indices are the mask values."""
    if not scan.is_photo:
        return _nifti(mask, scan, slope=1.0)
    picture = Image.fromarray(mask[..., 0].T)
    picture.putpalette([0, 0, 0, *np.resize(LABEL_COLOURS, 255 * 3).tolist()])
    return _png(picture)


def encode_map(levels: np.ndarray, scan: Scan) -> bytes:
    """A map of 0 to 1, given in 256 levels: NIfTI readers scale it back, and a PNG shows it as grey."""
    return _png(Image.fromarray(levels[..., 0].T)) if scan.is_photo else _nifti(levels, scan, slope=1 / 255)


def _png(picture: Image.Image) -> bytes:
    content = io.BytesIO()
    picture.save(content, "PNG", compress_level=1)
    return content.getvalue()


def _nifti(values: np.ndarray, scan: Scan, slope: float) -> bytes:
    image: Any
    if scan.header is None:
        image = nibabel.Nifti1Image(values, scan.affine)
        image.set_qform(scan.affine, code="scanner")
        image.set_sform(scan.affine, code="scanner")
        image.header.set_xyzt_units("mm")
    else:
        version = nibabel.Nifti2Image if isinstance(scan.header, nibabel.Nifti2Header) else nibabel.Nifti1Image
        image = version(values, None)
        # Only geometry is copied: free-text fields and extensions can name the patient.
        for field in _GEOMETRY_FIELDS:
            image.header[field] = scan.header[field]
    image.header.set_slope_inter(slope, 0)
    return gzip.compress(image.to_bytes(), compresslevel=1, mtime=0)
