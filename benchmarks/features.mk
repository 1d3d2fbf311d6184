.PHONY: bench-features

bench-features: bench-install
	.venv-bench/bin/python benchmarks/features.py $(or $(FOOTAGE),$(error Name some footage: make bench-features FOOTAGE=my/videos)) $(ARGS)
