"""Times are whole microseconds wherever they are stored or passed on."""

MICROSECONDS = 1_000_000

NEARLY_A_RATE = 0.99
"""29.97 frames a second pass for 30."""
