"""The second decoder, which drives the user's own ffmpeg program."""
