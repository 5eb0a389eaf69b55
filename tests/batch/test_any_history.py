"""The output folder under any sequence of commands, edits, deletions, damage and kills."""

import shutil
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from batch_support import KILLED, ThresholdModel, die_before_change, in_own_process, masks, noise, outline, predict
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from dgseg.errors import InputError
from support import cases, save, voxels

SCANS = ["a/one.nii", "a/two.nii", "b/three.nii"]
scan_names = st.sampled_from(SCANS)
commands = st.tuples(st.sampled_from([".", ".", "a", "b/three.nii"]), st.sampled_from([500, 500, 600]), st.booleans())
positions = st.integers(0, 30)


class History(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp())
        self.scans, self.out = self.root / "in", self.root / "out"
        self.count = 0
        self.content = {}  # each scan's voxels, or None while it is spoiled
        self.users_files = {}  # path: content
        self.listed = set()  # the scans that must have a row, by file name
        for name in SCANS:
            self.change_a_scan(name, is_spoiled=False)

    def fresh_number(self):
        self.count += 1
        return self.count

    def run(self, command):
        given, threshold, probabilities = command
        with suppress(InputError):
            predict(self.scans / given, self.out, ThresholdModel(threshold), probabilities)

    def pick(self, pattern, position):
        files = sorted(path for path in self.out.glob(pattern) if path.is_file())
        return files[position % len(files)] if files else None

    @initialize(command=commands)
    def start(self, command):
        self.run_to_the_end(command)

    @rule(command=commands)
    def run_to_the_end(self, command):
        self.run(command)
        given, threshold, _ = command
        rows = {Path(name).name: row for name, row in cases(self.out).items()}
        named = [name for name in SCANS if Path(name).is_relative_to(given)]
        self.listed |= {Path(name).name for name in named}
        assert len(rows) == len(cases(self.out))
        assert self.listed <= rows.keys()
        for name in named:
            row = rows[Path(name).name]
            stem = self.out / row["case"].removesuffix(".nii")
            mask = Path(f"{stem}_seg.nii.gz")
            if self.content[name] is None:
                assert row["status"] == "failed"
            elif row["status"] == "failed":
                assert "move it away" in row["message"]
                assert any(str(path).startswith(f"{stem}_") for path in self.users_files)
            else:
                expected = self.content[name] > threshold
                assert (row["status"], float(row["voxels"])) == ("ok", expected.sum())
                assert mask in self.users_files or np.array_equal(voxels(mask), expected)
        assert "picture is missing" not in (self.out / "report.html").read_text() or given != "."

    @rule(command=commands, changes=st.integers(0, 14))
    def run_until_killed(self, command, changes):
        in_own_process(partial(die_before_change, changes), partial(self.run, command))

    @rule(name=scan_names, is_spoiled=st.booleans())
    def change_a_scan(self, name, is_spoiled):
        self.content[name] = None if is_spoiled else noise(self.fresh_number())
        if is_spoiled:
            (self.scans / name).write_text(f"spoiled {self.fresh_number()}")
        else:
            save(self.scans / name, self.content[name])

    @rule(position=positions)
    def edit_an_image(self, position):
        if path := self.pick("**/[!.]*.nii.gz", position):
            self.users_files[path] = save(path, outline(self.fresh_number())).read_bytes()

    @rule(name=st.sampled_from(["cases.csv", "report.html"]))
    def edit_a_listing(self, name):
        self.users_files[self.out / name] = f"notes {self.fresh_number()}".encode()
        (self.out / name).write_bytes(self.users_files[self.out / name])

    @rule(position=positions, pattern=st.sampled_from(["**/[!.]*.nii.gz", "[!.]*"]))
    def delete_a_file(self, position, pattern):
        if path := self.pick(pattern, position):
            path.unlink()
            self.users_files.pop(path, None)

    @rule(position=positions, content=st.sampled_from([None, b"", b"[1]"]))
    def damage_the_state(self, position, content):
        if path := self.pick(".dgseg/[!.]*", position):
            path.unlink() if content is None else path.write_bytes(content)
            if path.suffix == ".json":
                self.listed = set()

    @invariant()
    def nothing_of_the_users_is_lost(self):
        for path, content in list(self.users_files.items()):
            places = [path, *self.out.glob(f"{path.stem}.edited-*")] if path.suffix != ".gz" else [path]
            (place,) = (place for place in places if place.exists() and place.read_bytes() == content)
            self.users_files[place] = self.users_files.pop(path)

    def teardown(self):
        self.run_to_the_end((".", 500, False))
        self.nothing_of_the_users_is_lost()
        shutil.rmtree(self.root)


TestHistory = History.TestCase
TestHistory.settings = settings(max_examples=15, stateful_step_count=12)


@pytest.mark.parametrize("first", [None, "a"], ids=["new folder", "renaming and another model"])
def test_a_kill_at_each_write_in_turn_ends_as_an_unbroken_command_would(tmp_path, first):
    save(tmp_path / "in/a/t2.nii", noise(0))
    command = partial(predict, tmp_path / "in", tmp_path / "out")
    endings = []
    while not endings or endings[-1][0] == KILLED:
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        if first:
            predict(tmp_path / "in" / first, tmp_path / "out", ThresholdModel(600), probabilities=True)
        how = in_own_process(partial(die_before_change, len(endings)), command)
        command()
        files = (path for path in (tmp_path / "out").glob("**/[!.]*.*") if path.parent.name != ".dgseg")
        endings.append((how, {path: path.read_bytes() for path in files}))
    assert len(endings) > 8
    assert all(files == endings[-1][1] for _, files in endings)
    assert masks(tmp_path / "out") == {"a/t2_seg.nii.gz"}
