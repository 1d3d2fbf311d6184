"""Times are whole microseconds wherever they are stored or passed on."""

MICROSECONDS = 1_000_000
