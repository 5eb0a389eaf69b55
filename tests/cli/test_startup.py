import itk
import numpy as np

from support import cases, phantom, python, write_series

PROGRAM = """
import sys
from dgseg.cli.main import main
main()
print(sorted({"mlflow", "pandas", "matplotlib", "ignite"} & sys.modules.keys()))
import matplotlib
"""


def test_predict_reads_every_format_without_the_packages_that_it_skips(run, tmp_path):
    image = phantom()[0]
    write_series(tmp_path / "in" / "dicom", image)
    volume = itk.image_from_array(np.ascontiguousarray(image.T, np.float32))
    volume.SetSpacing((1.4, 1.4, 3.0))
    for name in ("a.nrrd", "b.mha"):
        itk.imwrite(volume, tmp_path / "in" / name)
    done = python("-c", PROGRAM, "predict", tmp_path / "in", "-o", tmp_path / "out", "--model", run)
    assert done.stdout.splitlines()[-1] == "[]"
    volumes = [float(row["prostate_volume_ml"]) for row in cases(tmp_path / "out").values()]
    assert len(volumes) == 3
    assert min(volumes) > 0.98 * max(volumes) > 0
