.PHONY: bench-formats

bench-formats: bench-install
	.venv-bench/bin/python benchmarks/formats.py $(or $(FOOTAGE),$(error Name some footage: make bench-formats FOOTAGE=my/videos)) $(ARGS)
