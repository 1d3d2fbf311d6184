"""Beam's --setup_file runs this. All else is in pyproject.toml."""

from setuptools import setup

setup()
