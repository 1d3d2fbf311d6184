# The guides and the examples, which build and train, and so take too long for `make test`.

.PHONY: test-guides

test-guides: .venv/.dev
	pytest --numprocesses 2 tests/guides
