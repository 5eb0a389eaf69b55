"""Starting MONAI Label with our app."""

import importlib.util
import json
import os
import runpy
import sys
from pathlib import Path

from ..bundle.export import export_bundle
from ..errors import InputError
from ..images import names
from ..model.folder import DEFAULT_MODELS
from ..system.files import write_bytes
from ..system.hardware import INFERENCE_BLOCK, reuse_freed_memory

APP_FOLDER, MODEL_FOLDER = "dgseg_app", "model/served"
# MONAI Label looks for a class in main.py whose own base is MONAILabelApp.
_MAIN = """from monailabel.interfaces.app import MONAILabelApp

from dgseg.label import app


class App(app.DgsegApp, MONAILabelApp):
    pass
"""


def serve(studies: Path, model: str | None, host: str, port: int) -> None:
    """Turn this process into the server, until it is stopped. The first start copies the model into `studies`."""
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
    # MONAI Label reads these when it is imported, and hands them on to the processes that train.
    os.environ |= {
        "MONAI_LABEL_DATASTORE_FILE_EXT": json.dumps(
            [f"*{s}" for suffix in suffixes for s in (suffix, suffix.upper())]
        ),
        "MONAI_LABEL_AUTO_UPDATE_SCORING": "false",
        "MONAI_LABEL_SESSION_PATH": str(app / ".sessions"),
        **os.environ,
        "DGSEG_LABEL_HOST": host,
    }
    options = {"app": app, "studies": studies, "host": host, "port": port, "uvicorn_app": "dgseg.label.server:app"}
    sys.argv[1:] = ["start_server", *(f"--{name}={value}" for name, value in options.items())]
    reuse_freed_memory(INFERENCE_BLOCK)
    runpy.run_module("monailabel.main", run_name="__main__")


def _default_model(studies: Path) -> str:
    kinds = {names.kind_of(file) for file in studies.glob("[!.]*") if names.image_suffix(file)}
    if len(kinds) != 1:
        raise InputError(f"{studies} must hold either volumes or photographs, directly in it; or give --model.")
    return DEFAULT_MODELS[kinds.pop()]
