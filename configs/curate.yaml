# For video generation: single shots of 2 to 20 s that are worth looking at, as the source's own packets.
# `clipshard report` shows each score's spread with clips beside it. Look there before you trust these thresholds.
split_shots: true
segment_seconds: 20
min_seconds: 2
frame_format: copy
keep: >-
  black < 0.1 and frozen < 0.5 and bars < 0.3 and (colour_bars < 0.2 or motion > 0.05)
  and (motion > 0.005 or local_change > 2) and motion < 1.5 and sharpness > 1.5
