"""Starting MONAI Label with our app."""

import importlib.util
import json
import os
import sys
from pathlib import Path
from typing import NoReturn

from ..bundle.export import export_bundle
from ..errors import InputError
from ..images import names
from ..model.folder import DEFAULT_MODELS
from ..system.files import write_bytes

APP_FOLDER, MODEL_FOLDER = "dgseg_app", "model/served"
# MONAI Label looks for a class in main.py whose own base is MONAILabelApp.
_MAIN = """from monailabel.interfaces.app import MONAILabelApp

from dgseg.label import app


class App(app.DgsegApp, MONAILabelApp):
    pass
"""


def serve(studies: Path, model: str | None, host: str, port: int) -> NoReturn:
    """Replace this process with the server. The first start copies the model into the studies folder."""
    if not importlib.util.find_spec("monailabel"):
        raise InputError(
            "MONAI Label is not installed here. In the dgseg folder, run: make setup-label\n"
            "Then start the server with: .venv-label/bin/dgseg label STUDIES"
        )
    studies = studies.expanduser().absolute()
    if not studies.is_dir():
        raise InputError(f"There is no folder {studies}.")
    app = studies / APP_FOLDER
    if not (app / MODEL_FOLDER).exists():
        export_bundle(model or _default_model(studies), app / MODEL_FOLDER, with_code=False)
    elif model is not None:
        raise InputError(
            f"These studies have their own model, perhaps fine-tuned, in {app / MODEL_FOLDER}. Leave out --model "
            "to go on with it, or move that folder away to start again."
        )
    write_bytes(app / "main.py", _MAIN.encode())
    suffixes = (*names.NIFTI_SUFFIXES, ".nrrd", ".mha", *names.PHOTO_SUFFIXES)
    environment = {
        "MONAI_LABEL_DATASTORE_FILE_EXT": json.dumps(
            [f"*{s}" for suffix in suffixes for s in (suffix, suffix.upper())]
        ),
        "MONAI_LABEL_AUTO_UPDATE_SCORING": "false",
        "MONAI_LABEL_SESSION_PATH": str(app / ".sessions"),
        **os.environ,
        "DGSEG_LABEL_HOST": host,
    }
    options = {"app": app, "studies": studies, "host": host, "port": port, "uvicorn_app": "dgseg.label.server:app"}
    command = [sys.executable, "-m", "monailabel.main", "start_server", *(f"--{k}={v}" for k, v in options.items())]
    os.execve(sys.executable, command, environment)


def _default_model(studies: Path) -> str:
    kinds = {names.kind_of(file) for file in studies.glob("[!.]*") if names.image_suffix(file)}
    if len(kinds) != 1:
        raise InputError(f"{studies} must hold either volumes or photographs, directly in it; or give --model.")
    return DEFAULT_MODELS[kinds.pop()]
