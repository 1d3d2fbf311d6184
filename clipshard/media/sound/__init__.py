"""Decodes and mixes sound."""
