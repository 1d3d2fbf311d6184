"""Finds a video's shots: the stretches between its cuts, dissolves and fades.

`search` decodes a video to thumbnails, in stretches. `cuts`, `dissolves` and `fades` each find one kind of transition
in those, and `transitions` puts their findings together.
"""
