short_side: 32
num_shards: 1
frame_transform: released:upper
features: [log_mel, "python:released:level"]
keep: python > 1
