# `make` builds everything. Pass targets and flags as in: make ARGS="simplicity --config 'seeds=[0]'"
PYTHON ?= python3
ARGS ?=

BIN := .venv/bin
# Through PYTHONPATH and `-m`, these still work after the folder has moved.
RUN := PYTHONPATH="$(CURDIR)/workflow" $(BIN)/python -m
# Named by content, so that only a real change to the dependencies installs again.
PINS := $(shell cat pyproject.toml constraints.txt | cksum | cut -d' ' -f1)
INSTALLED := .venv/.installed-$(PINS)
DEV_INSTALLED := .venv/.dev-installed-$(PINS)

.PHONY: all ui status dev test lint bench

all: | $(INSTALLED)
	$(RUN) biaslab run $(ARGS)

ui: | $(INSTALLED)
	$(RUN) biaslab ui $(ARGS)

status: | $(INSTALLED)
	$(RUN) biaslab status $(ARGS)

dev: | $(DEV_INSTALLED)

bench: | $(INSTALLED)
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(RUN) benchmarks $(ARGS)

test: | $(DEV_INSTALLED)
	$(RUN) pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile --no-loadscope-reorder $(ARGS)

lint: | $(DEV_INSTALLED)
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/snakefmt --check Snakefile workflow/Snakefile rules
	$(RUN) snakemake --lint

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "biaslab needs Python 3.11 or newer. Name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

$(INSTALLED): | $(BIN)/python
	$(BIN)/python -m pip install --constraint constraints.txt --editable .
	@rm -f .venv/.installed-* .venv/.dev-installed-* && touch $@

$(DEV_INSTALLED): | $(BIN)/python
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	@rm -f .venv/.installed-* .venv/.dev-installed-* && touch $@ $(INSTALLED)
