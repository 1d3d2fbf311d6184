# For LTX-2: curated shots at 24 frames a second, in counts of 8n+1 up to 121, at about 544x960, with stereo sound.
# `clipshard report` shows the clips that each rule dropped. Look there before you trust these thresholds.
split_shots: true
segment_seconds: 121/24
min_seconds: 1.5
fps: 24
frame_counts: 8n+1
crop_bars: true
size_buckets: [544x960, 576x768, 704x704, 768x576, 960x544]
interpolation: bicubic
frame_format: mp4
decode_audio: true
audio_channel: stereo
audio_format: flac
keep: >-
  black < 0.1 and frozen < 0.5 and bars < 0.3 and (colour_bars < 0.2 or motion > 0.05)
  and (motion > 0.005 or local_change > 2) and motion < 1.5 and sharpness > 1.5
