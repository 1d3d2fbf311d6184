"""Cuts raw video into shots, and drops the clips that are not worth training on."""
