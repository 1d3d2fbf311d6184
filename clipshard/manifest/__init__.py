"""Reads a list of videos, in whatever form it was saved, as rows."""

from clipshard.manifest.read import read_manifest as read_manifest
