PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
WORKERS ?= 2
# A worker takes a whole file at a time, in the order that tests/conftest.py gives. The tests start
# hundreds of Python processes, which should not each compile Hoistway's source again.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest \
	--numprocesses $(WORKERS) --dist loadfile --no-loadscope-reorder

.PHONY: setup train test quick check results

train: .venv/base.stamp
	$(BIN)/python learn.py $(ARGS)

setup: .venv/base.stamp

test: .venv/dev.stamp
	$(PYTEST) $(ARGS)

quick: .venv/dev.stamp
	$(PYTEST) -m "not slow" $(ARGS)

check: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Remakes docs/results/README.md's figures, and fails if a shipped policy has lost its lead.
results: .venv/dev.stamp
	$(BIN)/python -m benchmarks.quality.results --workers $(WORKERS) $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Hoistway needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/base.stamp: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable .
	@touch $@

.venv/dev.stamp: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable ".[dev]"
	@touch $@ .venv/base.stamp
