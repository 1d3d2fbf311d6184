"""An MPEG-TS file that has lost cells fails the clips that they belonged to, and joined segments lose nothing."""

import av
import pytest

from clipshard.errors import VideoError
from support.decoding import decode, decode_all, numbers, pixels, span
from support.videos import make_video

CLIPS = [span(0, 0.5), span(1, 1.5), span(2, 2.5)]
X265 = {"preset": "ultrafast", "x265-params": "log-level=none:scenecut=0:pools=none:open-gop=0"}
KINDS = {
    "h264.ts": {},
    "h264.m2ts": {},
    "intra.ts": {"gop": 1},
    "hevc.ts": {"codec": "libx265", "options": X265},
    "mpeg2.ts": {"codec": "mpeg2video"},
}


def units(path, kind):
    """Return the file's cells, and for each unit of its picture or sound the numbers of its own."""
    data, size = path.read_bytes(), 192 if path.suffix == ".m2ts" else 188
    cells, found = [data[at : at + size] for at in range(0, len(data), size)], []
    with av.open(str(path)) as container:
        pid = getattr(container.streams, kind)[0].id
    for number, cell in enumerate(cells):
        if (head := int.from_bytes(cell[-187:-185])) & 0x1FFF == pid:
            found += [[]] if head & 0x4000 else []
            found[-1].append(number)
    return cells, found


def without(cells, lost, path):
    path.write_bytes(b"".join(cell for number, cell in enumerate(cells) if number not in lost))
    return path


def built(path, clips, **settings):
    results = decode_all(path, clips, pixels, fps="native", **settings)
    return {
        clip: (media.frames, None if media.sound is None else media.sound.tobytes())
        for clip, media in results.items()
        if not isinstance(media, VideoError)
    }


@pytest.mark.parametrize("name", KINDS)
def test_no_lost_frame_or_part_of_one_gives_a_wrong_clip_or_fails_a_distant_one(tmp_path, name):
    path = make_video(tmp_path / name, 3, 10, (64, 48), **{"gop": 5} | KINDS[name])
    clips, (cells, frames) = [span(0, 2.5), *CLIPS], units(path, "video")
    truth = built(path, clips)
    for number in range(7, 17):
        for lost in {tuple(frames[number]), (frames[number][0],), (frames[number][-1],)}:
            found = built(without(cells, lost, tmp_path / f"lost{path.suffix}"), clips)
            assert found == {clip: truth[clip] for clip in found}, (number, lost)
            assert span(0, 2.5) not in found, (number, lost)
            assert span(2, 2.5) in found or number == 15, (number, lost)


def test_the_frame_before_a_keyframe_is_missed_by_both_decoders(tmp_path, decoder):
    cells, frames = units(make_video(tmp_path / "a.ts", 2, 10, (64, 48), gop=5), "video")
    path = without(cells, frames[9], tmp_path / "b.ts")
    found = decode_all(path, [span(0.5, 1), span(1.5, 2)], decoder=decoder)
    assert (found[span(0.5, 1)].reason, numbers(found[span(1.5, 2)])) == ("damaged", [15, 16, 17, 18, 19])


@pytest.mark.parametrize("codec", ["aac", "mp2"])
def test_lost_sound_fails_its_clip_wherever_the_keyframes_are(tmp_path, codec):
    path = make_video(tmp_path / "a.ts", 3, 10, (64, 48), gop=2, audio=codec, muxer={"max_delay": "200000"})
    clips, (cells, sounds) = [span(0, 2.5), span(2.5, 2.9)], units(path, "audio")
    truth = built(path, clips, decode_audio=True)
    for unit in sounds[1 : len(sounds) // 2 : 2]:
        for lost in (unit, unit[1:2], unit[-1:]):
            found = built(without(cells, lost, tmp_path / "b.ts"), clips, decode_audio=True)
            assert found == {span(2.5, 2.9): truth[span(2.5, 2.9)]}, (len(lost), lost)
    assert len(built(tmp_path / "b.ts", clips)) == 2


def segment(folder, number):
    """Return one second of a recording, from a muxer of its own."""
    path = make_video(
        folder / f"{number}.ts", number + 1, 10, (64, 48), gop=5, options={"bf": "0"}, audio="aac",
        keep=lambda frame: frame >= 10 * number, audio_span=(number, number + 1), muxer={"output_ts_offset": "10"},
    )  # fmt: skip
    return path.read_bytes()


def test_segments_that_each_count_from_zero_are_whole_unless_some_are_missing(tmp_path):
    parts = [segment(tmp_path, number) for number in range(5)]
    (tmp_path / "a.ts").write_bytes(b"".join(parts))
    assert numbers(decode(tmp_path / "a.ts", 0.03, 4.9, fps=1, decode_audio=True)) == [0, 10, 20, 30, 40]
    (tmp_path / "b.ts").write_bytes(b"".join([*parts[:2], parts[4]]))
    assert list(built(tmp_path / "b.ts", [span(0, 1), span(2.2, 3), span(4.1, 5)])) == [span(0, 1), span(4.1, 5)]
