"""The types of field. Each file is one, and its name is the `codec` by which descriptions know it."""
