PYTHON ?= python3
CORES ?= all
BIN := .venv/bin
INSTALL := $(BIN)/pip install --constraint envs/pins.txt --editable

.PHONY: run test lint benchmarks

run: .venv/.run
	$(BIN)/snakemake --cores $(CORES) $(ARGS)

test: .venv/.dev
	$(BIN)/pytest --numprocesses 2 $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile rules workflow/Snakefile
	$(BIN)/snakemake --lint

benchmarks: .venv/.dev
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "tabgap needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml envs/pins.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/.dev: pyproject.toml envs/pins.txt | $(BIN)/pip
	$(INSTALL) '.[dev]'
	touch $@ .venv/.run
