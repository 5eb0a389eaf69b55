import json

import pytest

from dgseg import InputError, SiteSplit
from dgseg.data.split import find_cases
from support import SAMPLE_DATA, dgseg, needs_sample_data, place


def found(root, task, *files):
    for name in files:
        place(root / name).touch()
    return [(c.site, c.name, c.part, c.label and c.label.relative_to(root).as_posix()) for c in find_cases(root, task)]


def test_samls_download(tmp_path, prostate):
    files = [
        f"top/data/{name}.nii.gz"
        for name in ("BMC/Case00", "BMC/Case00_Segmentation", "HK/Case00", "HK/Case00_segmentation")
    ]
    litter = ["__MACOSX/top/HK/Case00.nii.gz", "top/data/HK/._Case00.nii.gz", "top/readme.txt", "top/figure.png"]
    assert found(tmp_path, prostate, *files, *litter) == [
        ("BMC", "Case00", "", files[1]),
        ("HK", "Case00", "", files[3]),
    ]


def test_ram_dsirs_download_gives_only_its_volumes(tmp_path, prostate):
    volumes = [f"{site}/Case01{end}.nii.gz" for site in ("ISBI", "ISBI_1.5") for end in ("", "_segmentation")]
    cases = found(tmp_path, prostate, *volumes, "Domain1/image/0.npy", "Domain1/mask/0.npy")
    assert [site for site, *_ in cases] == ["ISBI", "ISBI_1.5"]


def test_dofes_download_gives_only_its_crops(tmp_path, fundus):
    files = [
        f"Fundus/Domain{n}/{p}/ROIs/{kind}/a.png" for n in "12" for p in ("train", "test") for kind in ("image", "mask")
    ]
    cases = found(tmp_path, fundus, *files, "Fundus/Domain1/train/image/a.png", "Fundus/Domain1/train/mask/a.png")
    assert [case[:3] for case in cases] == [(f"Domain{n}", "a", part) for n in "12" for part in ("test", "train")]
    assert all("ROIs/mask" in case[3] for case in cases)


@pytest.mark.parametrize(
    ("image", "label", "name"),
    [
        ("{site}/c{n}.nrrd", "{site}/c{n}.seg.nrrd", "c1"),
        ("{site}/images/c{n}.mha", "{site}/labels/c{n}.nii", "c1"),
        ("{site}/c{n}.NII.GZ", "{site}/labels/final/c{n}.nrrd", "c1"),
        ("{site}/p{n}/t2.nii", "{site}/p{n}/t2_seg.nii", "p1/t2"),
        ("{site}/p{n}/t2.nii", "{site}/p{n}/label.nii", "p1/t2"),
    ],
)
@pytest.mark.parametrize("site_names", ["A", "AB"])
def test_plain_folders(tmp_path, prostate, image, label, name, site_names):
    files = [form.format(site=site, n=n) for form in (image, label) for site in site_names for n in (1, 2)]
    cases = found(tmp_path, prostate, *files)
    assert len(cases) == 2 * len(site_names)
    assert cases[0] == ("A", name, "", label.format(site="A", n=1))


def test_an_empty_folder_says_what_was_looked_for(tmp_path, prostate):
    with pytest.raises(InputError, match=r"Found no volumes .* NAME_segmentation"):
        find_cases(tmp_path, prostate)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_datalist_as_windows_saves_it(tmp_path, prostate, encoding):
    items = [
        {"image": f".\\ü\\p{n}\\t2.nii", "label": f"l{n}.nii", "site": site} for n, site in enumerate((1, 1, "B "))
    ]
    content = {"training": items, "test": ["unlabelled.nii"]}
    (tmp_path / "list.json").write_bytes(
        json.dumps(content, ensure_ascii=False, indent=1).replace("\n", "\r\n").encode(encoding)
    )
    cases = find_cases(tmp_path / "list.json", prostate)
    assert [(case.site, case.name) for case in cases] == [("1", "p0/t2"), ("1", "p1/t2"), ("B", "t2")]
    assert cases[0].image == tmp_path / "ü" / "p0" / "t2.nii"


def test_a_datalist_needs_no_site_but_cannot_have_some(tmp_path, prostate):
    path, items = tmp_path / "list.json", [{"image": f"{n}.nii", "label": f"{n}_seg.nii"} for n in range(3)]
    path.write_text(json.dumps({"training": items[:2], "validation": items[2:]}))
    split = SiteSplit(path, prostate, val_fraction=0.5)
    assert ([item["name"] for item in split.train], split.validation[0]["name"]) == (["0", "1"], "2")
    path.write_text(json.dumps([{**items[0], "site": "A"}, items[1]]))
    with pytest.raises(InputError, match=r'1\.nii has no "site"'):
        find_cases(path, prostate)


def test_the_only_site_cannot_be_held_out(sites, prostate):
    with pytest.raises(InputError, match="No case is left"):
        SiteSplit(sites / "site_a", prostate, holdout="site_a")


@needs_sample_data
def test_real_dofe_files(capsys):
    dgseg("check", SAMPLE_DATA / "fundus-dofe", "--task", "fundus")
    assert "Domain4: 2 cases, 1 test, 1 train" in capsys.readouterr().out


def test_a_test_image_without_its_label_is_kept_for_the_check_to_report(tmp_path, fundus):
    files = ("A/test/image/a.png", "A/test/mask/a.png", "A/test/image/b.png", "B/test/image/unlabelled.png")
    assert [case[1::2] for case in found(tmp_path, fundus, *files)] == [("a", files[1]), ("b", None)]


def test_patient_folders_are_not_sites(tmp_path, prostate):
    files = [f"North/{name}{end}.nii" for name in ("MRN1/t2", "MRN2/t2", "MRN2/later") for end in ("", "_seg")]
    assert {case[0] for case in found(tmp_path, prostate, *files)} == {"North"}


def test_a_datalist_of_bids_paths_with_other_names_for_its_lists(tmp_path, prostate):
    items = [[{"image": f"sub-{n}/anat/T2w.nii", "label": f"{n}.nii"}] for n in range(3)]
    (tmp_path / "list.json").write_text(json.dumps(dict(zip(("train", "val", "testing"), items, strict=True))))
    named = [(case.name, case.part) for case in find_cases(tmp_path / "list.json", prostate)]
    assert named == [("sub-0/anat/T2w", ""), ("sub-1/anat/T2w", "validation"), ("sub-2/anat/T2w", "test")]


def test_folders_named_after_people_are_a_doubt(tmp_path, prostate):
    files = [f"{name}/{year}{end}.nii" for name in ("Ash", "Birch") for year in (2019, 2021) for end in ("", "_seg")]
    with pytest.raises(InputError, match="may be sites or patients"):
        found(tmp_path, prostate, *files)


def test_a_datalists_patient_is_never_on_both_sides_of_the_split(tmp_path, prostate):
    path = tmp_path / "list.json"
    items = [{"image": f"{n}.nii", "label": f"{n}_seg.nii", "patient": n // 3} for n in range(12)]
    path.write_text(json.dumps(items))
    split = SiteSplit(path, prostate, val_fraction=0.4)
    assert len(split.validation) == 3
    assert {item["patient"] for item in split.validation}.isdisjoint(item["patient"] for item in split.train)
    path.write_text(json.dumps({"training": items[:-1], "test": items[-1:]}))
    with pytest.raises(InputError, match="patient 3 is in the test and the training list"):
        find_cases(path, prostate)
