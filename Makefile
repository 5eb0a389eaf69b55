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

.venv-label/installed: pyproject.toml
	$(PYTHON) -m venv .venv-label
	$(LABEL_BIN)/pip install --quiet torch==2.14.1 torchvision==0.29.1 monai==1.6.2 pytest --editable ".[label]"
	$(LABEL_BIN)/pip install --quiet --no-deps monailabel==0.8.5 pydicom-seg==0.4.1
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
