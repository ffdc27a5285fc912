# Each target sets up .venv first. Choose the interpreter with `make demo PYTHON=python3.13`.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --disable-pip-version-check \
	--constraint constraints.txt

.PHONY: demo test test-lowest lint docs notebooks

demo: .venv/installed
	$(BIN)/bayesbandit demo

test: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist worksteal

# Each lower bound in pyproject.toml becomes an exact version, in an environment of its own.
# Those versions call deprecated names of their own dependencies.
test-lowest:
	$(PYTHON) -m venv --clear .venv-lowest
	sed -nE 's/^ +"([a-z0-9-]+)>=([0-9.]+)",$$/\1==\2/p' pyproject.toml > .venv-lowest/lowest.txt
	.venv-lowest/bin/pip install --quiet --constraint .venv-lowest/lowest.txt \
		--editable '.[blackjax,dask,gymnasium]' hypothesis polars pytest pytest-xdist vowpalwabbit
	.venv-lowest/bin/pytest -n 2 --dist worksteal -W ignore::DeprecationWarning

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-dev
	$(BIN)/mkdocs build

notebooks: .venv/installed-dev
	$(BIN)/pytest --nbmake --overwrite notebooks

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: set PYTHON=")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing into .venv; the first time takes a minute or two."
	$(INSTALL) --editable .
	@touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) --editable '.[dev]'
	@touch $@
