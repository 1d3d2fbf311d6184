# For the official vggsound.csv, which has no header, with trimmed videos named ID_000030.mp4.
# Choose a split with --row_filter split=train. For train.csv and test.csv, use the vggsound preset.
column_names: [youtube_id, start, label, split]
path_template: "{youtube_id}_{start:06d}.mp4"
# The start refers to the YouTube upload. If you have whole uploads, set trimmed: false.
trimmed: true
row_seconds: 10
decode_audio: true
