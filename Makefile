PYTHON ?= python3
CORES ?= all
BIN := .venv/bin
INSTALL := $(BIN)/pip install --constraint envs/pins.txt
TORCH := $(shell sed -n 's/^torch==//p' envs/pins.txt)
CPU_INDEX ?= https://download.pytorch.org/whl/cpu

.PHONY: run install gpu test quick-test lint benchmarks

run: .venv/.run
	$(BIN)/snakemake --cores $(CORES) $(ARGS)

install: .venv/.run

# Three equals signs leave out the CPU build, whose version ends in +cpu.
gpu: | $(BIN)/pip
	$(INSTALL) 'torch===$(TORCH)'
	$(MAKE) install

test: .venv/.dev
	$(BIN)/pytest --numprocesses 2 $(ARGS)

quick-test: .venv/.dev
	$(BIN)/pytest --numprocesses 2 -m "not slow" $(ARGS)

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
	@$(PYTHON) -c 'import sys; sys.exit(None if (3, 11) <= sys.version_info < (3, 15) else "tabgap needs Python 3.11 to 3.14. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

# Without a GPU, keep the PyTorch that is at hand, or else fetch its CPU build. Any other case is
# left to the install below, which takes the CUDA build from the default index.
.venv/.torch: envs/pins.txt | $(BIN)/pip
	nvidia-smi --list-gpus >/dev/null 2>&1 \
	|| $(BIN)/pip install --no-deps --no-index torch==$(TORCH) 2>/dev/null \
	|| $(BIN)/pip install --no-deps --retries 1 --timeout 20 --index-url $(CPU_INDEX) torch==$(TORCH)+cpu \
	|| echo "PyTorch's CPU build is out of reach, so its CUDA build will be installed. It needs no GPU."
	touch $@

.venv/.run: pyproject.toml .venv/.torch
	$(INSTALL) --editable .
	touch $@

.venv/.dev: pyproject.toml .venv/.torch
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/.run
