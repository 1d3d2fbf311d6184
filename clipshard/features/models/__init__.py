"""Runs models through transformers. Only `base` and `checkpoint` can be imported without the extra `models`."""
