# `make VENV=$CONDA_PREFIX READY= test` uses an environment that is already set up.
PYTHON ?= python3
VENV ?= .venv
READY ?= $(VENV)/.ready
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)

.PHONY: setup quick test lint repro lab book benchmarks check-install

setup: $(READY)

$(VENV)/.ready: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

quick: setup
	$(BIN)/python scripts/quick.py $(QUICK_OPTIONS)

test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4 --dist loadfile

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

repro: setup
	$(BIN)/dvc repro

lab: setup
	$(BIN)/jupyter lab notebooks/00_start_here.ipynb --ServerApp.root_dir=.

book: setup
	$(BIN)/python scripts/book.py

benchmarks: setup
	for name in training rate forests scale; do $(BIN)/python benchmarks/$$name.py || exit; done

check-install:
	scripts/check_install.sh
