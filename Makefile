PYTHON ?= python3
BIN := .venv/bin
LABEL_BIN := .venv-label/bin

.PHONY: setup setup-label demo test test-label lint

setup: .venv/installed
setup-label: .venv-label/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

.venv-label/installed: pyproject.toml constraints-label.txt
	$(PYTHON) -m venv .venv-label
	$(LABEL_BIN)/pip install --quiet --constraint constraints-label.txt hypothesis pytest --editable ".[label]"
	$(LABEL_BIN)/pip install --quiet --constraint constraints-label.txt --no-deps monailabel pydicom-seg
	touch $@

demo: setup
	$(BIN)/python -m monai.bundle run training --config_file configs/train.yaml

test: setup
	$(BIN)/pytest --ignore tests/label

test-label: setup-label
	$(LABEL_BIN)/pytest tests/label

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
