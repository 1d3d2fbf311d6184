# For the lists of video-language models, in LLaVA's form or LLaMA-Factory's. A record is a video with all of its
# conversations, which a reader gives one by one with each="conversation".
path_column: video|videos|video_path
conversation_column: conversations|messages
merge_rows: true
# These lists' ids may be a conversation's, or the same for many videos.
id_column: none
