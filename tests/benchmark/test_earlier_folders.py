"""A folder that already holds records, beginning with the one that release 0.1.0 wrote."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest

from support import REPO, dgseg, dgseg_error, rows


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Its grid has `erm` and `ours`, at 150 steps."""
    with tarfile.open(REPO / "tests" / "stored" / "format_1.tar.xz") as archive:
        needed = ("./benchmark", "./scans", "./grid.yaml", "./commands.json")
        archive.extractall(tmp_path, [one for one in archive if one.name.startswith(needed)], filter="data")
    monkeypatch.chdir(tmp_path)
    return ("benchmark", *json.loads(Path("commands.json").read_text())["benchmark"], "-o", "benchmark")


def contents(pattern):
    return {path: path.read_bytes() for path in Path("benchmark").glob(pattern)}


def with_grid(command, lines):
    Path("other.yaml").write_text(lines)
    return (*command, "--grid", "other.yaml")


def test_the_same_command_skips_what_is_finished_and_gives_the_same_tables(command, capsys):
    tables, records = contents("tables/*.csv"), contents("records/*/*")
    shutil.rmtree("benchmark/tables")
    dgseg(*command)
    assert capsys.readouterr().out.count("finished") == 2
    assert (contents("tables/*.csv"), contents("records/*/*")) == (tables, records)


def test_runs_of_todays_recipe_do_not_join_those_of_the_earlier_one(command):
    assert "differs in plan" in dgseg_error(*command, "--seeds", 0, 1)
    assert "the default recipe" in dgseg_error(*with_grid(command, "mixup: {}"))


@pytest.fixture
def todays(command):
    """The command for a folder that holds `erm`, at one step."""
    shutil.rmtree("benchmark")
    brief = (*with_grid(command, "erm: {}"), "--epochs", 1, "--steps_per_epoch", 1)
    dgseg(*brief)
    return brief


def test_a_seed_can_be_added_and_its_record_needs_no_run(todays):
    dgseg(*todays, "--seeds", 0, 1)
    assert [row["seeds"] for row in rows(Path("benchmark/tables/strict_dice.csv"))] == ["2"]
    shutil.rmtree("benchmark/runs/erm/C-seed1")
    dgseg(*todays, "--seeds", 0, 1, "--dry-run")
    other = (*with_grid(todays, "mixup: {}"), "--dry-run")
    dgseg(*other)
    assert "options of the command" in dgseg_error(*other, "--batch_size", 2)


def test_other_settings_are_named(command):
    assert "differs in epochs" in dgseg_error(*command, "--epochs", 4)
    assert "differs in beta" in dgseg_error(*with_grid(command, "ours: {beta: 3}"))


def test_another_grid_joins_only_at_the_same_budget(todays):
    dgseg(*with_grid(todays, "erm: {}\nlong: {epochs: 2}"), "--dry-run")
    assert "budgets differ" in dgseg_error(*with_grid(todays, "mixup: {}"), "--epochs", 2)
    assert "budgets differ" in dgseg_error(*with_grid(todays, "mixup: {epochs: 2}"))


def test_without_its_runs_it_gives_tables_but_takes_no_more(command):
    shutil.rmtree("benchmark/runs")
    dgseg("benchmark", "-o", "benchmark")
    for refused in (command, with_grid(command, "mixup: {}")):
        assert "C-seed0/run.json could show" in dgseg_error(*refused)
