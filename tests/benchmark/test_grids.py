import pytest

from dgseg.benchmark.grid import distinct_variants, read_grids
from dgseg.errors import InputError
from support import dgseg, dgseg_error


def grid(folder, text, name="grid"):
    (folder / f"{name}.yaml").write_text(text)
    return str(folder / f"{name}.yaml")


@pytest.mark.parametrize(
    ("line", "method"),
    [
        ("erm: {batch_size: 4}", "erm"),
        ("erm: {beta: 4}", "erm"),
        ("CutMix: {}", "cutmix"),
        ("erm-small: {batch_size: 4}", "erm"),
        ("small_mixup2: {batch_size: 4}", "mixup"),
        ("erm+long: {epochs: 80}", "erm"),
        ("erm+fourier: {use_consistency: false, use_uncertainty: false}", "uncertainty"),
        ("no_uncertainty: {use_uncertainty: false}", "uncertainty"),
        ("thermal: {beta: 2}", "uncertainty"),
        ("small_batch: {method: erm, batch_size: 4}", "erm"),
        ("cutmix-mine: {method: mine.yaml}", "mine.yaml"),
    ],
)
def test_a_row_trains_what_its_name_says(tmp_path, line, method):
    (variant,) = distinct_variants(read_grids([grid(tmp_path, line)])).values()
    assert variant.method == method


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("erm: {method: cutmix}", "Rename the line"),
        ("erm: {method: mine.yaml}", "Rename the line"),
        ("mixup-long: {method: cutmix}", "Rename the line"),
        ("uncertainty: {use_uncertainty: false}", "sets use_uncertainty"),
        ("erm: {use_amplitude_mix: true}", "sets use_amplitude_mix"),
        ("erm_or_mixup: {}", "Add 'method: NAME'"),
        ("erm-fourier: {use_consistency: false}", "Add 'method: NAME'"),
        ("a: {method: [erm]}", "must be a name"),
        ("a: {1: 2}", "needs lines like"),
    ],
)
def test_a_row_that_would_mislead_is_refused(tmp_path, line, message):
    with pytest.raises(InputError, match=message):
        read_grids([grid(tmp_path, line)])


@pytest.mark.parametrize(
    "options",
    [
        "beta: CODE",
        "method: CODE",
        "init: CODE",
        "frozen_layers: [CODE]",
        "'loss#dice_weight': CODE",
        "task: {_target_: [CODE], name: CODE}",
        "'task::_target_': {}, 'task::name': CODE",
        "'task::tolerance': CODE",
        "method: {_target_: builtins.open, file: ran, mode: w}",
        "network_def: {_target_: builtins.open, file: ran, mode: w}",
    ],
)
def test_nothing_in_a_grid_is_evaluated(sites, tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    line = "a: {" + options.replace("CODE", "\"$open('ran', 'w')\"") + "}"
    dgseg_error("benchmark", sites, "-o", "b", "--grid", grid(tmp_path, line), "--dry-run")
    assert not (tmp_path / "ran").exists()


def test_one_method_for_all_rows_is_refused(sites, tmp_path):
    assert "a line of a --grid" in dgseg_error("benchmark", sites, "-o", tmp_path, "--method", "erm", "--dry-run")


def test_an_option_of_the_command_may_be_for_the_grids_own_method(sites, tmp_path):
    options = ("--grid", grid(tmp_path, "cutmix: {}"), "--sites", "site_a", "--method::prob", 0.3)
    dgseg("benchmark", sites, "-o", tmp_path / "b", *options, "--dry-run")


def test_only_one_grid_may_vary_the_budget(sites, tmp_path, capsys):
    command = ("benchmark", sites, "-o", tmp_path / "b", "--sites", "site_a", "--dry-run", "--grid", "budget")
    dgseg(*command, grid(tmp_path, "small_batch: {method: erm, batch_size: 4}"))
    assert capsys.readouterr().out.count("to run") == 4
    for line in ("short: {epochs: 28}", "short: {steps_per_epoch: 35}", "short: {'train::trainer::max_epochs': 28}"):
        error = dgseg_error(*command, grid(tmp_path, line))
        assert "2000 steps" in error and "1400 steps" in error
