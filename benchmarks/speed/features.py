"""Time and peak memory of every feature, whole process, on a small input and on a large one.

python benchmarks/speed/features.py SAMPLE_DATA [WORD]     with WORD, only the lines that hold it
"""

import shutil
import sys
import tempfile
from pathlib import Path

import nibabel
import numpy as np
import torch
from PIL import Image
from timing import DGSEG, link, run, scans_in

RECORDS = Path(__file__).resolve().parents[1] / "studies" / "prostate"
BRIEF = ("--epochs", 1, "--val_fraction", 0)


def enlarged(scan, folder, shape=(1024, 1024, 80)):
    """The scan and its label on a much finer grid, with noise so that it compresses like a real one."""
    folder.mkdir()
    for source in scan.parent.glob(scan.name.replace(".nii", "*.nii")):
        image, mode = nibabel.load(source), "trilinear" if source == scan else "nearest-exact"
        voxels = torch.from_numpy(image.get_fdata(dtype=np.float32))[None, None]
        voxels = torch.nn.functional.interpolate(voxels, shape, mode=mode)[0, 0]
        voxels += 8 * torch.rand(shape) * (source == scan)
        affine = image.affine * [*np.divide(image.shape, shape), 1]
        nibabel.save(nibabel.Nifti1Image(voxels.short().numpy(), affine), folder / source.name)
    return folder


def repeated(site, folder, times):
    """Copies that differ in one corner, since the data check refuses equal images."""
    folder.mkdir()
    for scan in scans_in(site):
        image, label = nibabel.load(scan), next(site.glob(scan.name.replace(".nii", "_*.nii")))
        voxels = np.asarray(image.dataobj)
        for number in range(times):
            voxels[:4, :4] = number
            nibabel.save(nibabel.Nifti1Image(voxels, image.affine), folder / f"{number}{scan.name}")
            shutil.copy(label, folder / f"{number}{label.name}")
    return folder


def commands(data, scratch):
    """For each line, a function that prepares its input and returns its command."""
    site, out = data / "prostate" / "UCL", ("-o", scratch / "out")
    scan, photos = scans_in(data / "prostate" / "RUNMC")[0], data / "fundus-whole" / "image"
    series = next(path for path in sorted((data / "dicom").iterdir()) if path.is_dir())

    def large():
        return scratch / "large" if (scratch / "large").exists() else enlarged(scan, scratch / "large")

    def many():
        return scratch / "many" if (scratch / "many").exists() else repeated(site, scratch / "many", 10)

    def studies():
        for number in range(10):
            shutil.copytree(series, scratch / "studies" / str(number))
        return scratch / "studies"

    def large_photo():
        Image.open(min(photos.iterdir())).resize((6000, 5000)).save(scratch / "large.jpg", quality=95)
        return scratch / "large.jpg"

    def api(path):
        return sys.executable, "-c", "import dgseg, sys; dgseg.segment(sys.argv[1])", path

    def records():
        return shutil.copytree(RECORDS / "records", scratch / "out" / "records").parent

    return {
        "--help": lambda: (*DGSEG, "--help"),
        "predict, one scan": lambda: (*DGSEG, "predict", scan, *out),
        "predict, 130 scans": lambda: (*DGSEG, "predict", link(scans_in(site) * 10, scratch / "links"), *out),
        "predict, 1024 x 1024 x 80": lambda: (*DGSEG, "predict", large(), *out),
        "predict, one DICOM series": lambda: (*DGSEG, "predict", series, *out),
        "predict, 10 DICOM series": lambda: (*DGSEG, "predict", studies(), *out),
        "predict, 30 whole photographs": lambda: (*DGSEG, "predict", photos, *out),
        "predict, a 30-megapixel photograph": lambda: (*DGSEG, "predict", large_photo(), *out),
        "Python API, one scan": lambda: api(scan),
        "Python API, 1024 x 1024 x 80": lambda: api(large() / scan.name),
        "check, 13 scans": lambda: (*DGSEG, "check", site),
        "check, 130 scans": lambda: (*DGSEG, "check", many()),
        "train 50 steps, 13 scans": lambda: (*DGSEG, "train", site, *out, *BRIEF),
        "train 50 steps, 130 scans": lambda: (*DGSEG, "train", many(), *out, *BRIEF),
        "evaluate, 13 scans": lambda: (*DGSEG, "evaluate", site, "--model", "prostate"),
        "evaluate, 1024 x 1024 x 80": lambda: (*DGSEG, "evaluate", large(), "--model", "prostate"),
        "export": lambda: (*DGSEG, "export", "prostate", *out),
        "export, with TorchScript and ONNX": lambda: (*DGSEG, "export", "prostate", *out, "--torchscript", "--onnx"),
        "benchmark tables": lambda: (*DGSEG, "benchmark", "-o", records()),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name, command in commands(Path(sys.argv[1]), Path(folder)).items():
            if "".join(sys.argv[2:]) in name:
                print("| {} | {:.1f} s | {:.2f} GB |".format(name, *run(*command())), flush=True)
                shutil.rmtree(Path(folder) / "out", ignore_errors=True)
