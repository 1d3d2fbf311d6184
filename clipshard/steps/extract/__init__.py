"""Turns planned clips into staged media."""
