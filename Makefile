# Each target sets up what it needs. The machine must have Python 3.11 to 3.13, make and OpenMP.
PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin
# A file's tests share trained models, so they stay in one process. Each process needs about 4 GB.
PYTEST := $(BIN)/pytest --numprocesses=2 --dist=loadfile --no-loadscope-reorder

.PHONY: install demo test test-slow test-exhaustive lint lock java

install: .venv/.installed

demo: java
	$(BIN)/churn demo

test: java
	$(PYTEST)

test-slow: java
	$(PYTEST) -m "slow and not exhaustive"

test-exhaustive: java
	$(PYTEST) -m exhaustive

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# After changing dependencies in pyproject.toml. The job's lock takes the versions that are tested.
LOCK := $(UV) pip compile --quiet --universal --python-version 3.11 --no-annotate --custom-compile-command "make lock"
lock: $(UV)
	$(LOCK) pyproject.toml --group dev --output-file requirements-dev.lock
	$(LOCK) pyproject.toml --constraint requirements-dev.lock --output-file requirements.lock

java: install
	@deploy/get-java.sh .venv

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet "uv>=0.9"

.venv/.installed: pyproject.toml requirements-dev.lock | $(UV)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) .venv
	$(UV) pip install --python .venv --compile-bytecode --requirement requirements-dev.lock --editable .
	@touch $@
