"""`audio_channel: stereo`."""

import shutil

import av
import numpy as np
import pytest

import clipshard
from clipshard.media.sound.downmix import to_stereo
from clipshard.pipeline import build, cli
from clipshard.readers import tf_data
from support.datasets import context, examples, sound, write_manifest
from support.decoding import decode, lag_and_gain
from support.videos import chirp, make_video

STEREO = {"decode_audio": True, "audio_channel": "stereo", "sample_rate": 16000}


def gains(samples, start=0, rate=16000):
    truth = chirp(start, len(samples), rate)
    return (truth @ samples / (truth @ truth)).tolist()


@pytest.mark.parametrize(
    ("given", "wanted"),
    [((0.8,), [0.8, 0.8]), ((1, -1), [1, -1]), ((1, 0, 0.5, 1, 0, 0.5), [1.354 / 2.414, 0.707 / 2.414])],
    ids=["mono", "stereo", "5.1"],
)
@pytest.mark.parametrize(("rate", "decoder"), [(16000, "pyav"), (44100, "pyav"), (16000, "ffmpeg")])
def test_each_side_gets_its_channels(tmp_path, given, wanted, rate, decoder):
    if decoder == "ffmpeg" and not shutil.which("ffmpeg"):
        pytest.skip("needs the ffmpeg program")
    path = make_video(tmp_path / "a.mkv", audio="pcm_s16le" if len(given) < 6 else "flac", gains=given)
    media = decode(path, 0.5, 1.5, **STEREO | {"sample_rate": rate, "decoder": decoder})
    assert (media.sound.shape, media.notes) == ((rate, 2), ())
    start = 0.5 - lag_and_gain(media.sound[:, 0], 0.5, rate)[0]
    assert (start, gains(media.sound, start, rate)) == (pytest.approx(0.5, abs=0.001), pytest.approx(wanted, abs=0.03))


def test_channels_with_no_places_go_left_and_right_by_turns():
    channels = [np.full(1, level, np.float32) for level in (0.1, 0.2, 0.3, 0.8)]
    assert to_stereo(channels, ["NONE"] * 4)[0] == pytest.approx([0.2, 0.5])


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stereo")
    paths = {"a": make_video(folder / "a.mp4", 3, audio="aac", gains=(1, 0.25)), "mute": make_video(folder / "b.mp4")}
    return write_manifest(folder / "train.csv", [{"id": name, "video_path": path} for name, path in paths.items()])


@pytest.mark.parametrize("audio_format", ["floats", "flac"])
def test_readers_give_two_columns_whole_and_in_windows(manifest, tmp_path, audio_format, monkeypatch):
    monkeypatch.setattr("clipshard.records.outline.LEAST_RECORD_BYTES", 0)
    build(manifest, out := tmp_path / "out", audio_format=audio_format, num_shards=1, **STEREO)
    heard, mute = (item["audio"] for item in clipshard.Dataset(out, "train"))
    assert (gains(heard), mute.shape, mute.any()) == (pytest.approx([1, 0.25], abs=0.02), (32000, 2), False)
    window = clipshard.Dataset(out, "train", num_frames=10)[0]["audio"]
    assert np.array_equal(window, heard[16000:32000])
    batches = tf_data.load(out, "train", keys=["audio"], batch_size=2)
    assert (batches.element_spec["audio"].shape[-1], next(iter(batches))["audio"].shape) == (2, (2, 48000, 2))
    example = examples(out)["a"]
    assert [context(example, f"WAVEFORM/feature/num_{each}") for each in ("channels", "samples")] == [[2], [48000]]
    assert audio_format == "flac" or np.array_equal(sound(example)[1::2], heard[:, 1])
    assert cli.run(["verify", str(out), "--deep"]) == 0
    assert cli.run(["inspect", str(out), "--id=a", f"--export={tmp_path}/a.wav"]) == 0
    with av.open(tmp_path / "a.wav") as file:
        played = np.concatenate([frame.to_ndarray().reshape(-1, 2) for frame in file.decode()]) / 2**15
    assert played == pytest.approx(heard, abs=1e-4)


@pytest.mark.parametrize("stored", [{}, {"audio_format": "none"}, {"frame_format": "none"}], ids=str)
def test_features_hear_the_mix(manifest, tmp_path, stored):
    found = []
    for channel in ("stereo", "mix"):
        build(
            manifest,
            tmp_path / channel,
            features=["log_mel", "quality"],
            **STEREO | stored | {"audio_channel": channel},
        )
        found.append(clipshard.Dataset(tmp_path / channel, "train", keys=["log_mel", "loudness"])[0])
    assert found[0]["log_mel"] == pytest.approx(found[1]["log_mel"], abs=0.01)
    assert found[0]["loudness"] == pytest.approx(found[1]["loudness"], abs=0.01)
