"""Writes a build's shards, accounts for the published records, and swaps the new files in."""
