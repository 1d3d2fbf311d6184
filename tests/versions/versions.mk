# The two ends of what `pip install` may give a user. Neither takes constraints.txt.

UNPINNED := UV_NATIVE_TLS=1 $(BIN)/uv pip install --quiet --compile-bytecode

.PHONY: test-newest test-oldest

test-newest: | .venv/bin/uv
	$(BIN)/uv venv --quiet --clear --python "$$(tests/versions/newest_python.sh)" .venv-newest
	$(call test-wheel,.venv-newest,highest)

test-oldest: | .venv/bin/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-oldest
	$(call test-wheel,.venv-oldest,lowest-direct)

# Installs a wheel with its dependencies resolved in one way, and runs the demo and the media tests on it.
define test-wheel
	UV_NATIVE_TLS=1 $(BIN)/uv build --quiet --python $(1) --out-dir $(1)/dist
	$(UNPINNED) --python $(1) --resolution $(2) --requirements pyproject.toml
	$(UNPINNED) --python $(1) $(1)/dist/*.whl pytest pytest-xdist
	$(BIN)/uv pip list --quiet --python $(1) | grep -E '^(av|apache-beam|numpy) ' && $(1)/bin/python --version
	cd $(1) && bin/clipshard demo
	$(1)/bin/pytest --quiet --numprocesses 2 tests/media
endef
