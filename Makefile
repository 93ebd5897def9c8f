PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
VENV ?= .venv
BIN := $(VENV)/bin
COMPILE := uv pip compile --quiet --universal --python-version $(PYTHON_VERSION) --no-header --no-annotate

.PHONY: install demo test lint benchmarks lock
.PRECIOUS: $(VENV)/.%

install: $(VENV)/.runtime

demo: $(VENV)/.runtime
	$(BIN)/crossmode demo

test: $(VENV)/.dev
	$(BIN)/pytest --numprocesses auto --dist loadfile

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: $(VENV)/.peers
	$(BIN)/python -m benchmarks.speed

# Needs uv. Each smaller lock file is held to the versions of the larger one.
lock:
	$(COMPILE) pyproject.toml --upgrade --extra dask --group dev --group peers -o requirements/peers.lock
	$(COMPILE) pyproject.toml --extra dask --group dev -c requirements/peers.lock -o requirements/dev.lock
	$(COMPILE) pyproject.toml --extra dask -c requirements/peers.lock -o requirements/cluster.lock
	$(COMPILE) pyproject.toml -c requirements/peers.lock -o requirements/runtime.lock

$(VENV)/.%: requirements/%.lock
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --no-deps --requirement $<
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@
