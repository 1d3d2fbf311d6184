fps: 2
short_side: 48
num_shards: 1
