fps: 2
frame_counts: 3
crop_bars: true
size_buckets: 48x80
num_shards: 1
decode_audio: true
audio_channel: stereo
sample_rate: 4000
box_columns: [x1, y1, x2, y2]
box_units: pixels
