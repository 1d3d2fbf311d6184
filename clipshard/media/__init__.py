"""Turns a stretch of a video file into frames and sound. It knows nothing of records."""
