"""A model as a bundle to hand on."""

import importlib.metadata
import io
import shutil
import tempfile
from pathlib import Path

import torch

from ..errors import InputError, require_extra
from ..model.folder import HOME, PACKAGE_DIR, PLAN_FILE, WEIGHTS_FILE, ModelFolder, find_model
from ..segmenting.model import Model
from ..settings.generated import write_configs
from ..settings.merging import config_file
from ..settings.metadata import describe
from ..system.config_files import read_config
from ..system.files import StrPath, write_bytes
from .card import Card


def export_bundle(
    model: StrPath, output: StrPath, torchscript: bool = False, onnx: bool = False, with_code: bool = True
) -> Path:
    """Write a bundle with JSON configs and no training paths or case names. It appears whole, or not at all.

    The code is copied as `dgseg/`, not `scripts/`: two bundles' `scripts` would clash in one process, and
    `monai.bundle.load` could not find it.
    """
    found, target = find_model(model), Path(output).expanduser().absolute()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{target} is not empty. Choose a new folder.")
    if onnx:
        require_extra("ONNX export", "onnxscript", "onnx")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as staging:
        root = Path(staging) / "bundle"
        network = _write_model(found, root)
        if with_code:
            unneeded = shutil.ignore_patterns(
                "__pycache__", "configs", "models", "label", "cli", "benchmark", "__main__.py"
            )
            shutil.copytree(PACKAGE_DIR, root / "dgseg", ignore=unneeded)
        if torchscript:
            _write_torchscript(network, root)
        if onnx:
            _write_onnx(network, root)
        # Windows does not let a folder take the place of an empty one.
        if target.exists():
            target.rmdir()
        root.replace(target)
    return target


def _write_model(found: ModelFolder, root: Path) -> torch.nn.Module:
    """Only the plan, the weights and the provenance leave the model's folder. All else is made from them."""
    model = Model.load(found, torch.device("cpu"))
    card = Card.of(found)
    metadata = describe(model.task) | card.metadata()
    # Loading has shown that the file holds the network's tensors and nothing else.
    write_bytes(root / WEIGHTS_FILE, found.weights.read_bytes())
    model.provenance.write_beside(root / WEIGHTS_FILE)
    model.plan.save(root / PLAN_FILE)
    write_configs(root, model.plan, read_config(config_file("train")), metadata, ".json")
    write_bytes(root / "LICENSE", _licence())
    readme = card.readme(model.task.name, metadata["description"])
    write_bytes(root / "docs" / "README.md", readme.encode())
    return model.network


def _licence() -> bytes:
    if (HOME / "LICENSE").exists():
        return (HOME / "LICENSE").read_bytes()
    return (importlib.metadata.distribution("dgseg").read_text("licenses/LICENSE") or "").encode()


def _write_torchscript(network: torch.nn.Module, root: Path) -> None:
    content = io.BytesIO()
    extra = {name: (root / "configs" / name).read_text() for name in ("inference.json", "metadata.json")}
    torch.jit.save(torch.jit.script(network), content, _extra_files=extra)
    write_bytes(root / "models" / "model.ts", content.getvalue())


def _write_onnx(network: torch.nn.Module, root: Path) -> None:
    free = torch.export.Dim.AUTO
    program = torch.onnx.export(
        network,
        (torch.zeros(2, 3, 96, 128),),
        input_names=["image"],
        output_names=["logits"],
        dynamic_shapes=({0: free, 2: free, 3: free},),
        dynamo=True,
        verbose=False,
    )
    assert program is not None
    # The exporter notes each node's source file, which is a path on this computer.
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()
    program.save(root / "models" / "model.onnx", external_data=False)
