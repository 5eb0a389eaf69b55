"""Which folders are sites, and where each image ends up."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dgseg import InputError, SiteSplit
from dgseg.data.cases import Case
from dgseg.data.split import find_cases
from support import place


def tree(root, folders, scans):
    for folder in folders:
        for scan in scans:
            for ending in (".nii", "_seg.nii"):
                place(root / folder / (scan.format(folder) + ending)).touch()
    return root


@pytest.mark.parametrize(
    ("folders", "scans"),
    [
        (("UCL", "I2CVB", "ISBI_1.5"), ("Case00", "Case01")),
        (("site_a", "site_b"), ("t2", "followup")),
        (("Domain1", "Domain2"), ("a", "b")),
        ("AB", ("t2",)),
        ("ABCDEFGH", ("scan0", "scan1")),
        (("North", "South"), [f"scan{number}" for number in range(4)]),
        (("North", "South"), ("p1/t2", "p2/t2")),
        (("1", "2"), ("patient1", "patient2")),
        (("C1", "C2"), [f"img{number}" for number in range(12)]),
        (("3T", "1.5T"), [f"{number}" for number in range(12)]),
    ],
)
def test_site_folders(tmp_path, prostate, folders, scans):
    cases = find_cases(tree(tmp_path, folders, scans), prostate)
    assert {(case.site, case.layout) for case in cases} == {(folder, "a folder per site") for folder in folders}


@pytest.mark.parametrize(
    ("folders", "scans"),
    [
        (("p1", "p2", "p3"), ("a", "b")),
        (("Patient_A", "Patient_B"), ("a", "b")),
        (("patient001", "patient002"), ("{}_frame01", "{}_frame12")),
        (("sub-01", "sub-02"), ("ses-1/anat/T2w", "ses-2/anat/T2w")),
        (("10023", "10057"), ("2021-03-04", "2022-01-09")),
        (("ProstateX-0001", "ProstateX-0002"), ("baseline", "followup")),
    ],
)
def test_patient_folders_are_one_site_and_the_split_keeps_each_together(tmp_path, prostate, folders, scans):
    split = SiteSplit(tree(tmp_path / "North", folders, scans), prostate, val_fraction=0.6)
    assert {(case.site, case.layout) for case in split.cases} == {("North", "one site, with a folder per patient")}
    trained, watched = ({item["name"].split("/")[0] for item in part} for part in (split.train, split.validation))
    assert len(watched) == 1 and watched.isdisjoint(trained)


@pytest.mark.parametrize(("folders", "scans"), [(("Smith", "Jones"), ("left", "right")), (("01", "02"), ("a", "b"))])
def test_folders_that_may_be_either_are_refused_until_declared(tmp_path, prostate, folders, scans):
    with pytest.raises(InputError, match=r"may be sites or patients.*folders: sites.*dgseg\.yaml"):
        find_cases(tree(tmp_path, folders, scans), prostate)
    for meaning, sites in (("sites", set(folders)), ("patients", {tmp_path.name})):
        (tmp_path / "dgseg.yaml").write_text(f"folders: {meaning}")
        assert {case.site for case in find_cases(tmp_path, prostate)} == sites


def test_monai_labels_drafts_and_app_are_passed_over(tmp_path, prostate):
    for name in (
        "a.nii",
        "labels/final/a.nii",
        "labels/original/a.nii",
        "dgseg_app/.sessions/b.nii",
        "dgseg_app/c.nii",
    ):
        place(tmp_path / name).touch()
    assert find_cases(tmp_path, prostate) == [
        Case(tmp_path.name, "a", tmp_path / "a.nii", tmp_path / "labels/final/a.nii")
    ]


def test_the_validation_cases_are_those_of_the_first_release(tmp_path, prostate):
    split = SiteSplit(tree(tmp_path, "AB", [f"Case{number:02}" for number in range(10)]), prostate, "B", 0.3)
    assert [item["name"] for item in split.validation] == ["Case07", "Case08", "Case09"]


LAYOUTS = [
    ("{case}.nii.gz", "{case}_Segmentation.nii.gz"),
    ("{case}.nrrd", "{case}.seg.nrrd"),
    ("images/{case}.mha", "masks/{case}.nii"),
    ("{case}.nii", "labels/final/{case}.nrrd"),
    ("{case}/t2.nii", "{case}/label.nii"),
    ("imagesTr/{case}_0000.nii.gz", "labelsTr/{case}.nii.gz"),
]
PARTS = st.lists(st.sampled_from(["train", "train", "val", "test"]), max_size=4).map(lambda parts: ["train", *parts])


@given(
    sites=st.dictionaries(
        st.sampled_from(["UCL", "site_a", "Domain1", "B", "Zürich 2"]),
        st.tuples(st.sampled_from(LAYOUTS), PARTS),
        min_size=2,
    ),
    wrapper=st.sampled_from(["", "download/data"]),
    holds_out=st.booleans(),
    val_fraction=st.sampled_from([0, 0.3, 0.5]),
)
def test_every_image_is_one_case_in_one_part(tmp_path_factory, prostate, sites, wrapper, holds_out, val_fraction):
    root, written = tmp_path_factory.mktemp("tree"), {}
    for site, (layout, parts) in sites.items():
        for number, part in enumerate(parts):
            image, label = (place(root / wrapper / site / part / name.format(case=f"case{number}")) for name in layout)
            image.touch(), label.touch()
            written[image] = site, label, part
    holdout = min(sites) if holds_out else None
    split = SiteSplit(root, prostate, holdout, val_fraction)
    found = [(case.image, case.site, case.label, case.fault) for case in split.cases]
    assert sorted(found) == sorted((image, site, label, "") for image, (site, label, _) in written.items())
    used = Counter(item["image"] for item in split.train + split.validation + split.test)
    assert set(used.values()) == {1}
    tested = {image for image, (site, _, part) in written.items() if part == "test" and holdout in (None, site)}
    held_out = {image for image, (site, _, _) in written.items() if site == holdout}
    assert {item["image"] for item in split.test} == (tested or held_out)
    sources = {image for image, (_, _, part) in written.items() if part != "test"} - held_out
    assert {item["image"] for item in split.train + split.validation} == sources
