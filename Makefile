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
BENCH_INSTALLED := .venv/.bench-installed-$(PINS)
# The smoke build reads none of a user's tables or images.
LOWEST_TESTS := tables data/test_own_data.py data/test_corpus.py

.PHONY: all ui status dev test lint reference bench gpu-check timm lowest

all: | $(INSTALLED)
	$(RUN) biaslab run $(ARGS)

ui: | $(INSTALLED)
	$(RUN) biaslab ui $(ARGS)

status: | $(INSTALLED)
	$(RUN) biaslab status $(ARGS)

dev: | $(DEV_INSTALLED)

bench: | $(BENCH_INSTALLED)
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(RUN) benchmarks $(ARGS)

gpu-check: | $(DEV_INSTALLED)
	$(RUN) benchmarks.gpu_check

test: | $(DEV_INSTALLED)
	$(RUN) pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile --no-loadscope-reorder $(ARGS)

lint: | $(DEV_INSTALLED)
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/snakefmt --check Snakefile workflow/Snakefile rules examples
	$(RUN) snakemake --lint

reference: | $(INSTALLED)
	$(RUN) scripts.reference

# The smoke build on the lowest versions that pyproject.toml allows, all in a temporary folder.
lowest:
	set -e; folder=$$(mktemp -d); trap 'rm -rf "$$folder"' EXIT; cd "$$folder"; \
	unset PYTHONPATH PYTHONDONTWRITEBYTECODE MLFLOW_TRACKING_URI; \
	$(PYTHON) -m venv venv; \
	venv/bin/python -m pip install --quiet --constraint "$(CURDIR)/constraints.txt" uv; \
	venv/bin/uv pip install --quiet --python venv --resolution lowest-direct \
		--requirements "$(CURDIR)/pyproject.toml" --extra backbones --extra postgres "$(CURDIR)"; \
	venv/bin/biaslab audit --help >/dev/null; \
	venv/bin/biaslab run --configfile "$(CURDIR)/config/smoke.yaml"; \
	venv/bin/uv pip install --quiet --python venv openpyxl pytest pytest-xdist; \
	venv/bin/python -m pytest -q -p no:cacheprovider $(addprefix "$(CURDIR)"/tests/,$(LOWEST_TESTS))

# conda-forge has a torchvision that suits its CPU build of torch.
timm:
	set -e; folder=$$(mktemp -d); trap 'rm -rf "$$folder"' EXIT; \
	micromamba create --quiet --yes --prefix "$$folder/env" --channel conda-forge \
		python=3.11 pytorch-cpu torchvision timm 'transformers>=5' lazy-loader pydantic pytest; \
	"$$folder/env/bin/python" -m pytest -q --noconftest -p no:cacheprovider tests/models/test_timm.py

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "biaslab needs Python 3.11 or newer. Name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

$(INSTALLED): | $(BIN)/python
	$(BIN)/python -m pip install --constraint constraints.txt --editable .
	@rm -f .venv/.installed-* .venv/.dev-installed-* && touch $@

$(BENCH_INSTALLED): | $(INSTALLED)
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[benchmarks]'
	@touch $@

$(DEV_INSTALLED): | $(BIN)/python
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	@rm -f .venv/.installed-* .venv/.dev-installed-* && touch $@ $(INSTALLED)
