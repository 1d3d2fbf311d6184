# Each target installs what it needs into .venv/, at the versions in constraints.txt.

PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
# uv has its own list of certificates unless it is told to use the system's.
INSTALL := UV_NATIVE_TLS=1 $(BIN)/uv pip install --quiet --python $(BIN)/python --constraints constraints.txt
SOURCES := setup.py pyproject.toml constraints.txt
export PATH := $(BIN):$(PATH)

.PHONY: demo test lint bench bench-scale bench-install constraints

demo: .venv/.base
	clipshard demo

test: .venv/.dev
	pytest --numprocesses 2 --dist loadfile

lint: .venv/.dev
	ruff check .
	ruff format --check .
	mypy
	lint-imports --no-cache

# FOOTAGE is a folder of videos, or some files. ARGS goes to the program: ARGS="--only recipe 720p --rounds 3".
bench: bench-install
	.venv-bench/bin/python benchmarks/table.py $(or $(FOOTAGE),$(error Name some footage: make bench FOOTAGE=my/videos)) $(ARGS)

bench-scale: export CLIPSHARD_EMULATORS = $(CURDIR)/.venv-tools
bench-scale: bench-install .venv/.cluster .venv-tools/.ready flink
	$(if $(FOOTAGE),.venv-bench/bin/python benchmarks/memory.py $(FOOTAGE))
	.venv-bench/bin/python benchmarks/planning.py
	.venv-bench/bin/python benchmarks/report.py
	$(BIN)/python benchmarks/growth.py
	$(BIN)/python benchmarks/clusters.py

# A plain install, as a user has it, beside the rivals.
bench-install: | .venv/bin/uv
	uv venv --quiet --allow-existing --python $(BIN)/python .venv-bench
	rm -rf build
	$(INSTALL:$(BIN)/python=.venv-bench/bin/python) --compile-bytecode --reinstall-package clipshard '.[bench]'

.venv/bin/uv:
	@$(PYTHON) -c 'import sys; sys.exit("clipshard needs Python 3.11 or later: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt uv

.venv/.base: $(SOURCES) | .venv/bin/uv
	$(INSTALL) --compile-bytecode --editable .
	touch $@

.venv/.dev: $(SOURCES) | .venv/bin/uv
	$(INSTALL) --compile-bytecode --editable '.[dev]'
	touch $@

constraints: | .venv/bin/uv
	UV_NATIVE_TLS=1 $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate \
		pyproject.toml --output-file constraints.txt

include $(wildcard tests/*/*.mk benchmarks/*.mk deploy/*.mk)
