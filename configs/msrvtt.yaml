# For MSR-VTT's lists, with videos named video7010.mp4. A record is a video with all of its captions.
# For the official train_val_videodatainfo.json, add --rows_key sentences, and choose one of the splits that it has
# under `videos` with --row_filter split=train or split=validate.
path_template: "{video|video_id}"
caption_column: caption|sentence
merge_rows: true
