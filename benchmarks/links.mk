.PHONY: bench-links

# It needs the ffmpeg program.
bench-links: bench-install
	.venv-bench/bin/python benchmarks/links.py $(ARGS)
