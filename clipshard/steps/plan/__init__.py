"""Decides what a build has to do: checks the job, finds the videos, and tells new clips from published ones."""
