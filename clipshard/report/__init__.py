"""One self-contained page about a dataset, made from its indexes and a sample of its records."""
