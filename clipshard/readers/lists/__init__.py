"""The rows of a list, as a source of items that are decoded when they are read."""
