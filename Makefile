PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-real lint bench chromium translations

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

# The browser tests need it. Nothing else does.
chromium:
	@test -n "$$CHROMIUM" || command -v chromium || command -v chromium-browser || command -v google-chrome \
	|| { test "$$(id -u)" = 0 || as_root="sudo -n"; \
	     $$as_root apt-get update -qq && $$as_root apt-get install -qq --no-install-recommends chromium; } \
	|| { echo "The browser tests need Chromium, and apt-get could not install it here."; \
	     echo "Put Chromium or Chrome on PATH, or set CHROMIUM to its program."; exit 1; }

translations: install
	$(BIN)/python -m api.web.i18n.extraction

test: lint chromium
	$(BIN)/pytest --numprocesses 3 --dist loadfile

test-real: .venv/dev-installed
	$(BIN)/pytest tests/real --capture=no --verbose --durations=0

bench: .venv/dev-installed
	$(BIN)/python -m benchmarks.engine
