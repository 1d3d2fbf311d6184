.PHONY: bench-sound

bench-sound: bench-install
	.venv-bench/bin/python benchmarks/sound.py $(or $(FOOTAGE),$(error Name some footage: make bench-sound FOOTAGE=my/videos)) $(ARGS)
