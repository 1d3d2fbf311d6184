"""Segments, boxes and subtitles: what a manifest says about times and places in a video."""
