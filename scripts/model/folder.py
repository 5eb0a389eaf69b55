"""Where configs and weights lie."""

import os
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError, nearest
from ..system.files import StrPath

PACKAGE_DIR = Path(__file__).resolve().parents[1]
# A wheel keeps configs and models inside the package; a checkout or an export keeps them beside it.
HOME = PACKAGE_DIR if (PACKAGE_DIR / "configs").is_dir() else PACKAGE_DIR.parent
RUN_MARKER = "run.json"
DEFAULT_MODELS = {"volume": "prostate", "photo": "fundus"}


@dataclass(frozen=True)
class Model:
    """Weights, and the configs that describe them."""

    root: Path
    weights: Path
    overlays: tuple[Path, ...] = ()

    def configs(self, name: str) -> list[Path]:
        return [config_file(name, self.root), *self.overlays]


def config_file(name: str, root: Path = HOME) -> Path:
    candidates = [root / "configs" / f"{name}{suffix}" for suffix in (".json", ".yaml")]
    return next((path for path in candidates if path.exists()), candidates[-1])


def overlay_file(axis: str, name: str) -> Path:
    """One of `configs/<axis>s/`, or the user's own file."""
    known = {path.stem: path for path in sorted((HOME / "configs" / f"{axis}s").glob("*.yaml"))}
    if name.lower() in known:
        return known[name.lower()]
    if not Path(name).is_file():
        raise InputError(f"The {axis} '{name}' is no file, and not one of: {', '.join(known)}.{nearest(name, known)}")
    return Path(name)


def weights_file(root: Path, task_name: str) -> Path:
    """A bundle with several models keeps the others in `models/<task>/`."""
    for_task = root / "models" / task_name / "model.pt"
    return for_task if for_task.exists() else root / "models" / "model.pt"


def is_model_folder(path: Path) -> bool:
    return (path / "models" / "model.pt").exists() and config_file("inference", path).exists()


def find_model(name: StrPath) -> Model:
    """A shipped model by name; or a run or an exported bundle, by its folder or its `models/model.pt`."""
    text, path = os.fspath(name), Path(name).expanduser().absolute()
    if text in DEFAULT_MODELS.values():
        if (path / RUN_MARKER).exists():
            raise InputError(f"'{text}' is a shipped model and also a run here. Write ./{text} for the run.")
        return Model(HOME, weights_file(HOME, text), (overlay_file("task", text),))
    is_weights = path.is_file() and path.parent.name == "models"
    root = path.parents[1] if is_weights else path
    if config_file("inference", root).exists():
        return Model(root, path if is_weights else root / "models" / "model.pt")
    if (root / RUN_MARKER).exists():
        raise InputError(f"The run in {root} has not finished. Repeat its training command to continue it.")
    shipped = list(DEFAULT_MODELS.values())
    raise InputError(f"'{text}' is no run or bundle folder, and not {' or '.join(shipped)}.{nearest(text, shipped)}")
