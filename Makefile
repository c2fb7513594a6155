# Every target sets up what it needs in .venv. CUDAARCHS=90 builds one GPU architecture.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

INSTALL := $(BIN)/pip install --quiet --no-compile --no-build-isolation
NATIVE_FILES = $(shell find csrc tests -name '*.h' -o -name '*.cpp' -o -name '*.cu' -o -name '*.cuh')

.PHONY: wheel demo test test-gpu bench lint docs format dev

demo: .venv/build-tools
	$(INSTALL) --editable '.[all]' -C build-dir=build/demo
	$(BIN)/augfuse demo $(ARGS)

test: dev
	$(BIN)/pytest -q -n auto --maxprocesses 8 $(ARGS)

# CUDA=12 is for drivers older than 580.
wheel:
	scripts/build-wheel.sh

# Uses the Python that is already there, and no network.
test-gpu:
	scripts/gpu.sh build selftest test

bench: dev
	$(BIN)/python -m benchmarks $(ARGS)

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@$(BIN)/clang-format --dry-run --Werror $(NATIVE_FILES)
	$(BIN)/mypy
	PYTHONPATH=python $(BIN)/lint-imports --no-cache
	$(BIN)/python scripts/check_includes.py

docs: dev
	$(BIN)/mkdocs build --strict

format:
	$(BIN)/ruff format --quiet .
	$(BIN)/ruff check --quiet --fix .
	@$(BIN)/clang-format -i $(NATIVE_FILES)

dev: .venv/build-tools
	$(INSTALL) --editable '.[dev]' -C build-dir=build/dev -C cmake.define.AUGFUSE_TESTS=ON

.venv/build-tools: pyproject.toml
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade pip
	$(BIN)/python scripts/build_requirements.py | xargs -d '\n' $(BIN)/pip install --quiet --no-compile
	touch $@
