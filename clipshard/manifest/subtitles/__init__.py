"""Reads subtitles as the words that are spoken, each once, with their times."""
