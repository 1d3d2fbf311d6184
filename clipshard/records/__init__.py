"""Records as bytes: their keys, layouts and framing. It knows nothing of decoding."""
