.PHONY: bench-archives

bench-archives: bench-install
	.venv-bench/bin/python benchmarks/archives.py $(ARGS)
