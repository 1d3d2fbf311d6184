"""Lets pipelines be built under IPython, and so in notebooks."""

import importlib

from apache_beam import pipeline
from apache_beam.utils.interactive_utils import is_in_ipython


def allow_pipelines() -> None:
    """Under IPython, Beam imports its interactive runner to put the cell's number into each step's label.

    That import fails with pandas 3, and would take every pipeline along. The labels then go without the number.
    """
    if is_in_ipython():
        try:
            importlib.import_module("apache_beam.runners.interactive.interactive_environment")
        except (ImportError, AttributeError):
            pipeline.alter_label_if_ipython = lambda transform, values: None
