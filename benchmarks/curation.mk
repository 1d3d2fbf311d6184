.PHONY: bench-curation

# ARGS="--only matching --signatures 1000000" times the index at a million clips.
bench-curation: bench-install
	.venv-bench/bin/python benchmarks/curation.py $(or $(FOOTAGE),$(error Name some footage: make bench-curation FOOTAGE=my/videos)) $(ARGS)
