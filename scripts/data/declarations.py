"""What a user declares about a data set, where its files alone leave a doubt.

Declarations lie with the data and not in the task. So they hold for every model, and no site's name ends up in one.
"""

from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BeforeValidator, ConfigDict

from ..errors import InputError
from ..model.schema import Schema
from ..model.task import OtherNames

DECLARATIONS_FILE = "dgseg.yaml"
_Names = Annotated[list[str], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)]


class Declarations(Schema):
    """The keys of a `dgseg.yaml`, which holds for its folder and all below it.

    Attributes:
        folders: what the first folders that tell the cases apart stand for.
        other_names: like the task's, which it overrules.
        absent: the labels that truly occur in no case here.
        may_surround: the labels that truly surround a label which is usually around them.
        look_alikes: images of one site that look like copies are different scans, such as two frames of a cine.
        images_are_right: the images may be used although their headers or the order of their slices are in doubt.
        masks_drawn_on: for a photograph that an EXIF tag turns, whether it was outlined as shown or as stored.
    """

    model_config = ConfigDict(coerce_numbers_to_str=True)

    folders: Literal["sites", "patients"] | None = None
    other_names: OtherNames = {}
    absent: _Names = []
    may_surround: _Names = []
    look_alikes: bool = False
    images_are_right: bool = False
    masks_drawn_on: Literal["shown", "stored"] | None = None


def declared_for(path: Path) -> Declarations:
    """What holds for a file or a folder. For each key, the nearest `dgseg.yaml` that gives it wins."""
    declared: dict[str, Any] = {}
    for folder in reversed([path.absolute(), *path.absolute().parents]):
        if (folder / DECLARATIONS_FILE).is_file():
            declared |= _read(folder / DECLARATIONS_FILE).model_dump(exclude_unset=True)
    return Declarations(**declared)


def how_to_declare(line: str, place: object = "the data's folder") -> str:
    return f'write "{line}" in a file {DECLARATIONS_FILE} in {place}'


def _read(file: Path) -> Declarations:
    try:
        content = yaml.safe_load(file.read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"{file} cannot be read: {' '.join(str(error).split())}") from None
    return Declarations.read(content or {}, file)
