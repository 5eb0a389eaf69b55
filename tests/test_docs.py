import re

import pytest

from dgseg.benchmark.records import read_records
from dgseg.benchmark.tables import build_table, formatted
from dgseg.cli.main import build_parser
from dgseg.settings.overlays import load_task
from support import REPO, phantom, save

PAGES = [REPO / "README.md", *sorted(REPO.glob("docs/*.md"))]


def blocks(language):
    return [block for page in PAGES for block in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)]


@pytest.mark.parametrize("example", blocks("python"), ids=range(len(blocks("python"))))
def test_the_python_examples_run(example, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "scan.nii.gz", phantom()[0])
    exec(example, {})
    assert re.search(r"\d\.\d", capsys.readouterr().out.splitlines()[-1])


def test_the_example_task_file_loads(tmp_path):
    (tmp_path / "task.yaml").write_text(blocks("yaml")[0])
    assert load_task(str(tmp_path / "task.yaml")).structure_values == {"kidney": [1, 2], "tumour": [2]}


@pytest.mark.parametrize(
    ("name", "folder", "score"),
    [
        ("results.md", "prostate", "dice"),
        ("results.md", "prostate", "asd_mm"),
        ("results.md", "fundus", "dice"),
        ("comparison.md", "prostate-short", "dice"),
        ("comparison.md", "prostate-short", "asd_mm"),
        ("comparison.md", "fundus-short", "dice"),
        ("comparison.md", "fundus-short", "asd_px"),
    ],
)
def test_the_published_tables_follow_from_the_records(name, folder, score):
    page = re.sub(" +", " ", (REPO / "docs" / name).read_text())
    table = build_table(read_records(REPO / "benchmarks" / "studies" / folder), "strict", score)
    for line in [list(table[0]), *formatted(table)]:
        assert re.sub(" +", " ", " | ".join(line)) in page


def test_documented_options_exist():
    commands = build_parser()[1]
    keys = re.findall(r"(?m)^(\w+):", (REPO / "configs" / "train.yaml").read_text())
    for command, rest in re.findall(r"dgseg (\w+) (.*)", "".join(blocks("bash"))):
        for option in re.findall(r"--([\w-]+)", rest):
            assert f"--{option}" in commands[command].format_help() or option in keys, (command, option)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!https)([^)#]+)#?([^)]*)\)", page.read_text()):
        assert (page.parent / target).exists()
        assert not heading or f"#-{heading}\n" in (page.parent / target).read_text().lower().replace(" ", "-")
