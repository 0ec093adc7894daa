PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint bench

install: $(BIN)/evaluable

$(BIN)/evaluable: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/dev-installed: $(BIN)/evaluable
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/python examples/demo.py

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest --numprocesses 3 --dist loadfile

bench: .venv/dev-installed
	$(BIN)/python -m benchmarks.engine
