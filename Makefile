PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test lint wheel-check benchmark gpu

demo: .venv/installed
	$(BIN)/ldctkit demo

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses 2

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32
	$(BIN)/lint-imports

wheel-check:
	PYTHON=$(PYTHON) bash tests/packaging/check_installs.sh

benchmark: .venv/installed-dev
	$(BIN)/python -m tests.benchmarks.everything

gpu: .venv/installed-dev
	$(BIN)/python -c "import sys, torch; sys.exit(None if torch.cuda.is_available() else 'no CUDA device was found')"
	$(BIN)/pytest -m cuda
	$(BIN)/python -m tests.benchmarks.throughput --device cuda

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed
