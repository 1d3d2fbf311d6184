"""Writes a published split in the formats of other ecosystems. Each is one file here, named as `--to` takes it."""
