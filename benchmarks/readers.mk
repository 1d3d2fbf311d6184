.PHONY: bench-readers

bench-readers: bench-install
	.venv-bench/bin/python benchmarks/readers.py $(or $(FOOTAGE),$(error Name some footage: make bench-readers FOOTAGE=my/videos)) $(ARGS)

bench: bench-readers
