"""The processes that decode, which a build can kill when one hangs."""
