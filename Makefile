# Each target sets up .venv with the versions pinned in constraints.txt, when it has to.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: run test lint bench schema

run: .venv/installed
	$(BIN)/metagrove run

test: .venv/installed-test
	$(BIN)/python -m pytest

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/mypy

bench: .venv/installed-test
	$(BIN)/python benchmarks/run.py

schema: .venv/installed
	$(BIN)/python -m metagrove.stages.config_schema > workflow/schemas/config.schema.yaml
	$(BIN)/python -m metagrove.results.schema > workflow/schemas/results.schema.json

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "metagrove needs Python 3.11 or newer: try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(INSTALL) --editable '.[$*]'
	touch $@
