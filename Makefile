PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: install demo test lint package

install: $(VENV)/installed

$(VENV)/installed: setup.cfg
	@$(PYTHON) -c 'import sys; sys.exit("ktf needs Python 3.11 or later: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/python -m ktf.experiments.run --flagfile=experiments/demo.cfg

test: install
	$(BIN)/python -m pytest --numprocesses=2 --dist=loadscope

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

package: install
	$(BIN)/python -m pip wheel --no-deps --wheel-dir=dist .
