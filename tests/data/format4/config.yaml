fps: 2
short_side: 48
num_shards: 1
decode_audio: true
sample_rate: 4000
number_columns: mos
span_columns: [actions]
span_format: "{label} {start} {end}"
box_columns: [x1, y1, x2, y2]
features: [quality, log_mel]
keep: mos > 2
