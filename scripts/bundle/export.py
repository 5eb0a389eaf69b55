"""A model as a bundle to hand on."""

import importlib.metadata
import io
import shutil
import tempfile
from pathlib import Path

import torch
from monai.bundle.config_parser import ConfigParser

from ..errors import InputError, require_extra
from ..model.folder import HOME, PACKAGE_DIR, Model, config_file, find_model
from ..model.provenance import Provenance
from ..networks.weights import load_weights
from ..settings.generated import describe
from ..settings.merging import merged_config
from ..settings.reading import Config, plain, read_config, with_package
from ..system.files import StrPath, write_bytes, write_json

# They can hold the trainer's paths, site or case names.
_PRIVATE_KEYS = (
    "bundle_root",
    "dataset_dir",
    "output_dir",
    "holdout",
    "init",
    "publish_to",
    "device",
    "encoder_weights",
)
_PRIVATE_LISTS = ("train::dataset::data", "validate::dataset::data")
_README = """# {task} segmentation

{description} A MONAI bundle exported by dgseg; for research, not a medical device.

From this folder:

    python -m monai.bundle run inference --config_file configs/inference.json --dataset_dir SCANS --output_dir OUT

`configs/metadata.json` lists the packages that it needs.
The licence covers the code. The weights carry the terms of the data that trained them.
A bundle's configs are code: run only bundles that you trust.
"""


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
        root.replace(target)
    return target


def _write_model(found: Model, root: Path) -> torch.nn.Module:
    inference = merged_config(found.configs("inference"))
    parser = ConfigParser(inference)
    task, network = parser.get_parsed_content("task"), parser.get_parsed_content("network_def")
    load_weights(network, found.weights)
    provenance, metadata = Provenance.of(found.weights), describe(task)
    write_bytes(root / "models" / "model.pt", found.weights.read_bytes())
    provenance.write_beside(root / "models" / "model.pt")
    for name, content in (("inference", with_package(inference, "dgseg")), ("train", _public_training(found))):
        write_json(root / "configs" / f"{name}.json", content)
    write_json(root / "configs" / "multi_gpu_train.json", read_config(config_file("multi_gpu_train")))
    write_json(root / "configs" / "metadata.json", metadata)
    write_bytes(root / "configs" / "logging.conf", (HOME / "configs" / "logging.conf").read_bytes())
    write_bytes(root / "LICENSE", _licence())
    readme = _README.format(task=task.name, description=metadata["description"])
    write_bytes(root / "docs" / "README.md", readme.encode())
    return network.eval()


def _public_training(found: Model) -> Config:
    defaults = ConfigParser(read_config(config_file("train")))
    reset = {key: defaults[key] for key in (*_PRIVATE_KEYS, *_PRIVATE_LISTS)}
    training = merged_config(found.configs("train"))
    if training["encoder_weights"] is None:
        del reset["encoder_weights"]
    return plain(merged_config([training], reset))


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
