"""Cuts clips out of a video by copying their packets into MP4 files, and reads such files back."""
