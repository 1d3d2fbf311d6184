"""Decodes the frames that clips ask for."""
