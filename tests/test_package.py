import os
import shutil
import subprocess
import sys
import zipfile

from dgseg.segmenting.ensemble import Ensemble
from support import BRIEF, REPO, cases, eye, phantom, python, save


def test_a_wheel_predicts_trains_and_exports_away_from_the_checkout(sites, tmp_path):
    source = shutil.copytree(REPO, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "runs", "out", "build"))
    python("-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, source)
    zipfile.ZipFile(next(tmp_path.glob("dgseg-*.whl"))).extractall(tmp_path / "installed")
    save(tmp_path / "images" / "a.nii", phantom()[0])
    eye(0)[0].save(tmp_path / "images" / "b.png")
    commands = [
        ["predict", "images", "-o", "out"],
        ["train", str(sites / "site_b"), "-o", "run", *BRIEF],
        ["export", "run", "-o", "bundle"],
    ]
    program = f"import dgseg.cli.main as m; assert 'installed' in m.__file__; [m.main(c) for c in {commands!r}]"
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "installed")}
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=environment, check=True)
    results = cases(tmp_path / "out")
    assert results["a.nii"]["model"] == Ensemble.load("prostate").digest
    assert float(results["b.png"]["disc_area_px"]) > 0
    assert "Apache License" in (tmp_path / "bundle" / "LICENSE").read_text()
