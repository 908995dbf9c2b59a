PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: setup train test quick check

train: .venv/base.stamp
	$(BIN)/python learn.py $(ARGS)

setup: .venv/base.stamp

test: .venv/dev.stamp
	$(BIN)/python -m pytest $(ARGS)

quick: .venv/dev.stamp
	$(BIN)/python -m pytest -m "not slow" $(ARGS)

check: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Hoistway needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/base.stamp: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable .
	@touch $@

.venv/dev.stamp: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable ".[dev]"
	@touch $@ .venv/base.stamp
