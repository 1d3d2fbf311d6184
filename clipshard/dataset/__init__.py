"""A dataset on disk: its files' names, its description and index, and how they are replaced."""
