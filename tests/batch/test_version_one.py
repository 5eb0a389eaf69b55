"""An output folder as release 0.1.0 left it."""

import hashlib
import json

import pytest
from batch_support import (
    ThresholdModel,
    masks,
    noise,
    outline,
    predict,
    small_scans,
    statuses,
    summary_of,
)
from PIL import Image

from dgseg.images.own_masks import is_unedited_own_mask
from support import cases, place, save

TABLE = """case,status,confidence,voxels,message,model
'=bad.nii,failed,,,it cannot be read,0123
a/t2.nii,ok,0.95,7,,0123
b/t2.nii,ok,0.95,7,,0123
lonely_mask.nii,skipped,,,it is named like a label or an earlier output,
"""


def digest(content):
    return hashlib.sha256(content).hexdigest()[:20]


def digest_of_file(path):
    return digest(hashlib.sha256(path.read_bytes()).digest())


@pytest.fixture
def scans(tmp_path):
    save(tmp_path / "in" / "lonely_mask.nii", outline())
    (tmp_path / "in" / "=bad.nii").write_text("spoiled")
    return small_scans(tmp_path / "in", "a/t2.nii", "b/t2.nii")


@pytest.fixture
def out(scans, tmp_path):
    out = tmp_path / "out"
    for case in ("a/t2.nii", "b/t2.nii"):
        names = [case.replace(".nii", f"_{ending}.nii.gz") for ending in ("seg", "uncertainty")]
        content, record = digest_of_file(scans / case), place(out / ".dgseg" / f"{digest(case.encode())}.json")
        fields = {
            "format_version": 1,
            "case": case,
            "source": str(scans / case),
            "status": "ok",
            "message": "",
            "confidence": 0.95,
            "measurements": {"voxels": 7},
            "model": "0123",
            "content": content,
            "signature": f"{content}-0123-00",
            "outputs": {name: [digest(save(out / name, outline(1)).read_bytes())] for name in names},
        }
        record.write_text(json.dumps(fields))
        Image.new("RGB", (8, 8)).save(record.with_suffix(".jpg"))
    (out / "cases.csv").write_text(TABLE)
    (out / ".dgseg" / "table.digest").write_text(digest_of_file(out / "cases.csv"))
    (out / "report.html").write_text("an edited page")
    return out


def test_every_old_row_stays_beside_a_new_one(out, tmp_path, caplog):
    before = cases(out)
    for _ in range(2):
        assert "3 ok, 0 to review, 1 failed, 1 skipped" in summary_of(caplog, save(tmp_path / "new.nii", noise(7)), out)
        assert before.items() < cases(out).items()
    assert (out / "report.html").read_text().count("base64,/9j/") == 3
    assert [path.read_text() for path in out.glob("*.edited-*")] == ["an edited page"]
    assert is_unedited_own_mask(out / "a/t2_seg.nii.gz")


def test_a_repeat_renews_the_masks_but_keeps_a_correction(scans, out):
    edited = save(out / "a/t2_seg.nii.gz", outline(2)).read_bytes()
    (scans / "=bad.nii").unlink()
    model = ThresholdModel()
    for _ in range(2):
        predict(scans, out, model)
    assert statuses(out) == {"a/t2.nii": "ok", "b/t2.nii": "ok", "lonely_mask.nii": "skipped"}
    assert "kept as edited" in cases(out)["a/t2.nii"]["message"]
    assert ((out / "a/t2_seg.nii.gz").read_bytes(), model.calls) == (edited, 2)


def test_old_cases_count_once_from_another_folder(scans, out, tmp_path):
    save(scans / "=bad.nii", noise(5))
    predict([scans, save(tmp_path / "new.nii", noise(7))], out)
    assert list(cases(out)) == ["in/=bad.nii", "in/a/t2.nii", "in/b/t2.nii", "in/lonely_mask.nii", "new.nii"]
    assert len(masks(out)) == 4
