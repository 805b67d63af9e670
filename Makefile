# `make VENV=$CONDA_PREFIX READY= test` uses an environment that is already set up.
PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
READY ?= environment
BIN := $(if $(filter /%,$(firstword $(VENV))),,$(CURDIR)/)$(VENV)/bin
RUN := "$(BIN)/python"
export PATH := $(BIN):$(PATH)

.PHONY: environment setup quick test lint repro lab book benchmarks check-install

setup: $(READY)

# With the caller's PATH, since the environment's own Python may be what is broken.
environment:
	@PATH="$${PATH#*:}" $(PYTHON) scripts/environment.py "$(VENV)"

quick: setup
	$(RUN) scripts/quick.py $(QUICK_OPTIONS)

test: setup
	OMP_NUM_THREADS=1 $(RUN) -m pytest --quiet --numprocesses auto --maxprocesses 4 --dist loadfile

lint: setup
	$(RUN) -m ruff check
	$(RUN) -m ruff format --check
	$(RUN) -m mypy

repro: setup
	$(RUN) -m dvc repro

lab: setup
	$(RUN) -m jupyterlab notebooks/00_start_here.ipynb --ServerApp.root_dir=.

book: setup
	$(RUN) scripts/book.py

benchmarks: setup
	for name in training rate forests causalgp policies reading reports scale; do $(RUN) benchmarks/$$name.py || exit; done

check-install:
	scripts/check_install.sh
