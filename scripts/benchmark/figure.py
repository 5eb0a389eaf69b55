"""The variants side by side, on the first case of each held-out site."""

from pathlib import Path

import numpy as np
from PIL import Image

from ..system.files import atomic_write


def write_figure(folder: Path) -> None:
    """`comparison.png` holds patient images, so it is built from `pictures/`, which records do not need."""
    from matplotlib.figure import Figure

    pictures = {
        (path.stem.rpartition("-seed")[0], path.parent.name): path
        for path in sorted(folder.glob("pictures/*/*.png"), reverse=True)
    }
    if not pictures:
        return
    sites, variants = (sorted(set(names)) for names in zip(*pictures, strict=True))
    figure = Figure(figsize=(max(6, 2 * len(variants) + 0.3), 2 * len(sites) + 0.6), layout="constrained")
    figure.suptitle("blue, green: predicted; yellow: true; orange: uncertainty")
    for (row, column), axes in np.ndenumerate(figure.subplots(len(sites), len(variants), squeeze=False)):
        axes.set(xticks=[], yticks=[])
        axes.set_title(variants[column] if row == 0 else "", parse_math=False, fontsize="medium")
        axes.set_ylabel(sites[row] if column == 0 else "", parse_math=False)
        if path := pictures.get((sites[row], variants[column])):
            axes.imshow(np.asarray(Image.open(path)))
    with atomic_write(folder / "comparison.png") as stream:
        figure.savefig(stream, format="png", dpi=100)
