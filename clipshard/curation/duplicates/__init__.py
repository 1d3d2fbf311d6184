"""Finds the clips of a dataset that are copies of each other.

`signature` describes a clip's frames, `store` keeps the signatures, `candidates` is the index that says which pairs are
worth comparing, and `groups` gathers the clips that look alike. `comparison` then holds two of their records against
each other, with `overlay`, `pictures` and `sounds`, and `choice` decides what a group keeps. `search` runs them all on
a dataset, and `verdicts` says how far the list that it wrote still holds.
"""
