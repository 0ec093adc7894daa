PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test pytest test-real lint bench accuracy browsers translations client-types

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

# The browser tests need them. Nothing else does. One recipe, as apt-get cannot run twice at once.
browsers:
	@test -n "$$CHROMIUM" || command -v chromium-headless-shell || command -v chromium || command -v chromium-browser || command -v google-chrome \
	|| shell=chromium-headless-shell whole=chromium; \
	test -n "$$FIREFOX" || command -v firefox-esr || command -v firefox || firefox=firefox-esr; \
	test -z "$$shell$$firefox" \
	|| { test "$$(id -u)" = 0 || as_root="sudo -n"; \
	     install="$$as_root apt-get install -qq --no-install-recommends $$firefox"; \
	     $$as_root apt-get update -qq && { $$install $$shell || $$install $$whole; }; } \
	|| { echo "The browser tests need Chromium and Firefox, and apt-get could not install them here."; \
	     echo "Put them on PATH, or set CHROMIUM and FIREFOX to their programs."; exit 1; }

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
pytest: .venv/dev-installed browsers
	PYTHONDONTWRITEBYTECODE= GOMAXPROCS=1 TOKIO_WORKER_THREADS=1 OPENBLAS_NUM_THREADS=1 GODEBUG=madvdontneed=0 \
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

test-real: .venv/dev-installed
	$(BIN)/pytest tests/real --capture=no --verbose --durations=0

# A missed target fails the whole, but only after the others have run.
measure = missed=0; for each in $(1); do \
	printf '\n== %s\n' "$$each"; $(BIN)/python -m benchmarks.$$each || missed=1; done; exit $$missed

bench: .venv/dev-installed
	@$(call measure,api evolution pages runs imports interfaces suite_history journal client \
	traffic 'traffic --search 1000000' engine \
	'engine --tools evaluable-target --scenarios F-slow' \
	'engine --tools evaluable --workers 3 --scenarios C rpm-bucket rpm-window')

accuracy: .venv/dev-installed
	@$(call measure,'verdicts 500' 'coverage 100' models production real_verdicts)
