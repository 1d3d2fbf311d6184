"""Accounts for the published records, writes a build's shards, and swaps the new files in."""
