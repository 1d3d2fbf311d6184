"""Describes datasets, single records and other people's TFRecord files. It imports no Beam and no TensorFlow."""
