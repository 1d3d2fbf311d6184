.PHONY: test-pairs

# `make test` runs a few of these builds.
test-pairs: .venv/.dev
	CLIPSHARD_PAIRS=all pytest --numprocesses 2 tests/pairs
