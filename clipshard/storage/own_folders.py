"""The folders that clipshard keeps beside a dataset's shards. `dataset/paths.py` names what is in them."""

META, WORK = "_meta", "_work"
