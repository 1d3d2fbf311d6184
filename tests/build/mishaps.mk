.PHONY: test-mishaps

# `make test` runs a short one of these sequences.
test-mishaps: .venv/.dev
	CLIPSHARD_MISHAPS=all pytest --numprocesses 2 tests/build/test_mishaps.py
