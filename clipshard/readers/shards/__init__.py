"""The clips of a published split, as a source of items."""
