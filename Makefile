# The first Python here that the pinned packages support. Name another with `make setup PYTHON=...`.
SUPPORTED := import sys; sys.exit(sys.version_info[:2] not in [(3, 11), (3, 12), (3, 13)])
PYTHON ?= $(firstword $(foreach name,python3 python3.13 python3.12 python3.11,\
	$(shell $(name) -c "$(SUPPORTED)" 2>/dev/null && echo $(name))) python3)
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: setup demo test test-slow lint docs test-scatter test-newest gpu-check

setup: $(VENV)/.ready
	@$(BIN)/python -c "from aspectgraph.graphs.parsers import find_pipeline; find_pipeline('en_core_web_sm')"

$(VENV)/.ready: setup.cfg constraints.txt
	@echo "Installing into $(VENV); the first time, this takes a few minutes."
	@test -x $(BIN)/python || $(PYTHON) -c "$(SUPPORTED)" || \
		{ echo "This needs Python 3.11, 3.12 or 3.13. Install one, or name it: make setup PYTHON=/path/to/python"; exit 1; }
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(PIP) --constraint constraints.txt --editable ".[dev,benchmarks,ray]"
	touch $@

demo: $(VENV)/.ready
	$(BIN)/aspectgraph demo

test: setup
	$(BIN)/pytest -m "not slow" $(ARGS)

test-slow: setup
	$(BIN)/pytest -m slow $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup
	$(BIN)/python docs/api.py
	$(BIN)/python -P tests/support/defaults.py

# torch-scatter compiles for minutes. It goes into a folder of its own, so that `make test` stays without it.
test-scatter: setup
	test -d build/scatter/torch_scatter || \
		($(PIP) wheel && $(PIP) --no-build-isolation --no-deps --target build/scatter "torch-scatter>=2.1.2")
	PYTHONPATH=build/scatter $(BIN)/python -c "import torch_scatter"
	PYTHONPATH=build/scatter $(BIN)/pytest tests/models tests/promises

# What a plain `pip install .` gives today, without the pins: the newest versions that setup.cfg allows.
test-newest:
	$(PYTHON) -m venv --clear build/newest
	build/newest/bin/python -m pip install --quiet --disable-pip-version-check .
	cd build/newest && echo "The service is slow." | bin/aspectgraph predict - 2>notices | grep "service.*negative"
	echo "1 row gave 1 prediction." | diff - build/newest/notices
	rm -r build/newest

# With the machine's own Python, which needs only what the script's docstring names.
gpu-check:
	$(PYTHON) benchmarks/gpu_check.py $(ARGS)
