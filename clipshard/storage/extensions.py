"""The endings by which a name is known to be a video or a sound file. A listed file is opened whatever its ending."""

VIDEO_EXTENSIONS = (
    *(".mp4", ".mkv", ".webm", ".avi", ".mov", ".m4v", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts"),
    *(".flv", ".wmv", ".asf", ".ogv", ".ogg", ".3gp", ".3g2", ".mxf", ".vob", ".y4m", ".gif"),
    *(".h264", ".264", ".h265", ".265", ".hevc", ".ivf", ".obu", ".m1v", ".m2v", ".mjpeg", ".mjpg", ".apng"),
    *(".rm", ".rmvb", ".dv", ".f4v", ".qt", ".m2t", ".divx", ".ogm", ".nut", ".wtv"),
)
"""The commonest come first, because a path template's file is looked for in this order."""

SOUND_EXTENSIONS = (
    *(".wav", ".flac", ".mp3", ".m4a", ".opus", ".oga", ".aac", ".aif", ".aiff", ".wma", ".mka"),
    *(".sph", ".au", ".caf", ".w64", ".wv", ".aifc", ".m4b", ".weba", ".mp2", ".ac3", ".amr", ".ape"),
)
"""`.ogg` can be either, and is listed with the videos."""

MEDIA_EXTENSIONS = (*VIDEO_EXTENSIONS, *SOUND_EXTENSIONS)
