# `make lab` opens the course and `make test` tests it. Each installs what it needs into .venv;
# `make setup` installs everything, the tools for teaching and development included.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
NBVAL := $(BIN)/python -m pytest --nbval --nbval-current-env

.PHONY: setup lab test quick lint notebooks benchmark browser mutants site

setup: .venv/developer

.venv/learner: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "The course needs Python 3.11 or later. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	@echo "Installing the course into .venv; the first time takes a few minutes."
	$(INSTALL) --editable .
	touch $@

.venv/developer: .venv/learner
	$(INSTALL) --editable '.[dev]'
	touch $@

lab: .venv/learner
	$(BIN)/course lab

test: .venv/developer
	$(NBVAL) tests notebooks/*.ipynb instructor/*.ipynb

quick: .venv/developer
	$(BIN)/python -m pytest -m "not slow" tests

lint: .venv/developer
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

notebooks: .venv/developer
	$(BIN)/python tools/notebooks.py

benchmark: .venv/developer
	$(BIN)/python -m benchmarks

browser: .venv/developer
	$(BIN)/python -m pytest tests/browser/drive_lab.py

mutants: .venv/developer
	$(BIN)/python -m tools.mutants

site: .venv/developer
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs --doctree-dir build/doctrees . build/site
	cp build/site/README.html build/site/index.html
	@echo "Open build/site/index.html"
