import json

import numpy as np
import pytest

from dgseg.benchmark.records import Record, read_records
from dgseg.benchmark.tables import build_table, formatted, write_tables
from support import dgseg_error, rows


def record_of(variant, site, seed, cases, **settings):
    settings = {"method": variant, "recipe": None, "config": "", "cases": "", **settings}
    return Record(variant=variant, site=site, seed=seed, settings=settings, scores={"strict": cases})


def record(variant, site, seed, values, score="dice", **settings):
    cases = [{"case": "c", "structure": "s", score: value, "empty_prediction": int(value == 0)} for value in values]
    return record_of(variant, site, seed, cases, **settings)


def store(folder, *records):
    for number, one in enumerate(records):
        one.write(folder / "records" / "variant" / f"{number}.json")


def test_tables_weigh_sites_equally_and_pair_cases_and_seeds():
    records = [
        *(record("erm", "A", 0, [0.5, 0.7, 0.9]), record("erm", "B", 0, [0.0])),
        *(record("new", "A", 0, [0.52, 0.72, 0.92]), record("new", "B", 0, [0.02]), record("new", "B", 1, [0.42])),
        record("unfinished", "B", 0, [0.9]),
    ]
    erm, new, unfinished = formatted(build_table(records, "strict", "dice"))
    assert erm == ["erm", "70.00", "0.00", "35.00", "[25.00, 45.00]", "", "", "1", "1"]
    assert new[1:4] + new[5:] == ["72.00", "22.00", "47.00", "2.00", "[2.00, 2.00]", "1 to 2", "0"]
    assert unfinished[1:7] == ["", "90.00", "", "", "", ""]


def test_an_infinite_distance_is_stored_and_left_out_of_its_mean_and_its_pair(tmp_path):
    store(tmp_path, record("erm", "A", 0, [2.0, np.inf, 4.0], "asd"), record("new", "A", 0, [1.0, 8.0, 3.0], "asd"))
    erm, new = build_table(read_records(tmp_path), "strict", "asd")
    assert (erm["mean"], new["mean"], new["minus erm"]) == (3, 4, -1)


@pytest.mark.parametrize(("cups", "mean"), [((10.0, np.inf), 6), ((np.inf, np.inf), None)])
def test_missing_the_harder_structure_does_not_improve_the_mean(cups, mean):
    cases = [
        {"case": "c", "structure": structure, "asd": value, "empty_prediction": int(np.isinf(value))}
        for cup in cups
        for structure, value in (("disc", 2.0), ("cup", cup))
    ]
    assert build_table([record_of("new", "A", 0, cases)], "strict", "asd")[0]["mean"] == mean


def test_names_stay_text_in_every_format(tmp_path):
    store(tmp_path, *(record("0.10", site, 0, [0.5]) for site in ("007", "_a_|<b> & c", "mean")))
    markdown = write_tables(tmp_path, "strict")
    assert all(text in markdown for text in ("| 0.10 ", "| 007 ", r"\_a\_\|\<b\> \& c"))
    latex = (tmp_path / "tables" / "strict_dice.tex").read_text()
    assert all(text in latex for text in (" 0.10 ", r"\_a\_\textbar{}\ensuremath{<}b", r"\& c", r"Dice (\%)"))
    (row,) = rows(tmp_path / "tables" / "strict_dice.csv")
    assert (row["variant"], row["007"], row["site mean"], row["mean"]) == ("0.10", "50", "50", "50")


def test_one_row_never_pools_two_budgets(tmp_path):
    store(tmp_path, record("erm", "A", 0, [0.5], budget="50 steps"), record("erm", "B", 0, [0.5], budget="9 steps"))
    assert "mixes runs of 50 steps and of 9 steps" in dgseg_error("benchmark", "-o", tmp_path)


def test_a_stored_baseline_that_trained_another_method_is_pointed_out(tmp_path, caplog):
    store(tmp_path, record("erm", "A", 0, [0.5], method="uncertainty"))
    write_tables(tmp_path, "strict")
    assert "trained with the method uncertainty" in caplog.text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 3}, "upgrade"),
        ({"seed": "first"}, "seed is 'first'"),
        ({"scores": {"strict": [{"case": "c", "structure": "s", "empty_prediction": 0, "dice": "high"}]}}, "dice"),
    ],
)
def test_a_damaged_or_newer_record_is_named(tmp_path, change, message):
    store(tmp_path, record("erm", "A", 0, [0.5]))
    (path,) = tmp_path.rglob("*.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    error = dgseg_error("benchmark", "-o", tmp_path)
    assert str(path) in error and message in error
