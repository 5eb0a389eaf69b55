"""A small picture of a result."""

import io

import numpy as np
from PIL import Image
from scipy import ndimage

from ..images.pieces import bounding_box, box_centre
from ..images.writing import LABEL_COLOURS
from ..segmenting.segmentation import Segmentation

TILE = 192
_UNCERTAINTY_COLOUR = np.array([255, 90, 0])
_TRUTH_COLOUR = (255, 255, 0)


def draw(result: Segmentation, truth: np.ndarray | None = None) -> Image.Image:
    """Four tiles with the contour and the uncertainty: the whole image, then close-ups.

    A volume's close-ups are a low, a middle and a high slice of the mask. A photo's show it bare, outlined, and with
    the uncertainty. A true mask, if given, is outlined in yellow and sets the view, so that models can be compared.
    """
    scan = result.scan
    image = scan.to_slice_order(scan.pixels)
    mask, uncertainty = (scan.to_slice_order(array[None])[0] for array in (result.mask, result.uncertainty_levels))
    true_mask = None if truth is None else scan.to_slice_order(truth[None])[0]
    spacing, size = np.array(scan.slice_spacing[:2]), np.array(mask.shape[:2])
    boxes = (bounding_box(shown > 0) for shown in (true_mask, mask) if shown is not None)
    box = next(filter(None, boxes), tuple(slice(0, length) for length in mask.shape))
    whole = size / 2, float((size * spacing).max())
    extent = float((np.array([side.stop - side.start for side in box[:2]]) * spacing).max())
    close = box_centre(box), min(whole[1], max(1.7 * extent, whole[1] / 8))
    low, middle, high = np.interp([0.15, 0.5, 0.85], [0, 1], [box[2].start, box[2].stop - 1]).round().astype(int)

    tiles = []
    for position, (index, view) in enumerate([(middle, whole), (low, close), (middle, close), (high, close)]):
        corners = [*(view[0] - view[1] / 2 / spacing), *(view[0] + view[1] / 2 / spacing)]
        tile = _brightness(np.stack([_cut(channel[..., index], corners) for channel in image], axis=-1))
        if not scan.is_photo or position == 3:
            tile += (_UNCERTAINTY_COLOUR - tile) * 0.55 * _cut(uncertainty[..., index], corners)[..., None] / 255
        if not (scan.is_photo and position == 1):
            for number, structure in enumerate(result.task.to_structures(mask[..., index])):
                tile[_outline(structure, corners)] = LABEL_COLOURS[number % len(LABEL_COLOURS)]
            for structure in () if true_mask is None else result.task.to_structures(true_mask[..., index]):
                tile[_outline(structure, corners)] = _TRUTH_COLOUR
        # Radiologists view slices from the feet, with the front up.
        tiles.append(tile if scan.is_photo else tile[::-1, ::-1])
    return Image.fromarray(np.concatenate(tiles, axis=1).astype(np.uint8))


def close_up(result: Segmentation, truth: np.ndarray) -> Image.Image:
    """The one tile of `draw` that shows the middle of the object with contours and uncertainty."""
    left = TILE * (3 if result.scan.is_photo else 2)
    return draw(result, truth).crop((left, 0, left + TILE, TILE))


def encode(picture: Image.Image, file_format: str) -> bytes:
    content = io.BytesIO()
    picture.save(content, file_format, quality=78, subsampling=0)
    return content.getvalue()


def _cut(plane: np.ndarray, corners: list[float]) -> np.ndarray:
    """The (left, top, right, bottom) part of an (x, y) plane, as a tile's rows and columns."""
    step = max(1, int((corners[2] - corners[0]) / TILE / 2))
    coarse, extent = plane[::step, ::step], np.divide(corners, step)
    # Only what the tile shows is converted; two pixels more on each side are for the interpolation.
    start = np.clip(np.floor(extent[:2]).astype(int) - 2, 0, np.subtract(coarse.shape, 1))
    stop = np.maximum(np.ceil(extent[2:]).astype(int) + 2, start + 1)
    source = Image.fromarray(np.nan_to_num(coarse[start[0] : stop[0], start[1] : stop[1]].T.astype(np.float32)))
    shown = (extent - np.tile(start, 2)).tolist()
    return np.asarray(source.transform((TILE, TILE), Image.Transform.EXTENT, shown, Image.Resampling.BILINEAR))


def _brightness(tile: np.ndarray) -> np.ndarray:
    low, high = np.percentile(tile[::4, ::4], [0.5, 99.5])
    return np.broadcast_to(np.clip((tile - low) / max(high - low, 1e-12), 0, 1) * 255, (TILE, TILE, 3)).copy()


def _outline(structure: np.ndarray, corners: list[float]) -> np.ndarray:
    inside = _cut(structure, corners) > 0.5
    return inside & ~ndimage.binary_erosion(inside)
