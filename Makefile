PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test pytest test-real lint bench chromium translations client-types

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
	@test -n "$$CHROMIUM" || command -v chromium-headless-shell || command -v chromium || command -v chromium-browser || command -v google-chrome \
	|| { test "$$(id -u)" = 0 || as_root="sudo -n"; \
	     install="$$as_root apt-get install -qq --no-install-recommends"; \
	     $$as_root apt-get update -qq && { $$install chromium-headless-shell || $$install chromium; }; } \
	|| { echo "The browser tests need Chromium, and apt-get could not install it here."; \
	     echo "Put Chromium or Chrome on PATH, or set CHROMIUM to its program."; exit 1; }

translations: install
	$(BIN)/python -m api.web.i18n.extraction

client-types: .venv/dev-installed
	$(BIN)/python -m worker.client_types
	$(BIN)/ruff format --quiet client/evaluable/workflows.py

# With --jobs they run side by side, as mypy uses one core.
test: lint pytest

# The tests start hundreds of Python processes, which would each compile the source without its bytecode.
# With several stacks on few cores, further threads of Temporal's, its SDK's or NumPy's would mostly spin.
# GODEBUG lets Temporal reuse the memory that it frees without new page faults.
pytest: .venv/dev-installed chromium
	PYTHONDONTWRITEBYTECODE= GOMAXPROCS=1 TOKIO_WORKER_THREADS=1 OPENBLAS_NUM_THREADS=1 GODEBUG=madvdontneed=0 \
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

test-real: .venv/dev-installed
	$(BIN)/pytest tests/real --capture=no --verbose --durations=0

bench: .venv/dev-installed
	$(BIN)/python -m benchmarks.client
	$(BIN)/python -m benchmarks.engine
	$(BIN)/python -m benchmarks.traffic
	$(BIN)/python -m benchmarks.journal
