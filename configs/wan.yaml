# For Wan 2.1 and Wan 2.2 A14B: curated shots at 16 frames a second, in counts of 4n+1 up to 81, at about 480x832.
# `clipshard report` shows the clips that each rule dropped. Look there before you trust these thresholds.
split_shots: true
segment_seconds: 81/16
min_seconds: 1.5
fps: 16
frame_counts: 4n+1
crop_bars: true
size_buckets: [480x832, 528x704, 624x624, 704x528, 832x480]
interpolation: bicubic
frame_format: mp4
keep: >-
  black < 0.1 and frozen < 0.5 and bars < 0.3 and (colour_bars < 0.2 or motion > 0.05)
  and (motion > 0.005 or local_change > 2) and motion < 1.5 and sharpness > 1.5
