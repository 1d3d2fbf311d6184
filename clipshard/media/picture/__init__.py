"""Turns, scales and colours decoded frames."""
