size: 32x32
num_frames: 2
sample_rate: 4000
num_shards: 1
frame_transform: released:upper
features: ["python:released:level"]
