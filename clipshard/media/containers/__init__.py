"""Reads a file's streams and packets, and decodes nothing."""
