"""The readers that video generators' trainers use find what a preset promises in every file that it exports."""

import json

import cv2
import datasets
import numpy as np
import pytest
from torchcodec.decoders import AudioDecoder, VideoDecoder

from clipshard.pipeline import cli
from clipshard.settings.config import resolve
from support.decoding import lag_and_gain
from support.raw_footage import GAINS, SOURCES, Source, nearest, write_sources
from support.videos import chirp

ALL = SOURCES | {"long": Source(25, (96, 192), (24, 24, 0, 0), seconds=7.3)}
CLIPS = {
    "wan": {(name, 0): 37 for name in SOURCES} | {("long", 0): 81, ("long", 81): 33},
    "ltx": {(name, 0): 57 for name in SOURCES} | {("long", 0): 121, ("long", 121): 49},
}
"""The number of frames, by the source and the samples before the clip."""


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    folder = write_sources(tmp_path_factory.mktemp("raw"))
    ALL["long"].write(folder / "long.mp4")
    return folder


@pytest.fixture(scope="module", params=CLIPS)
def prepared(request, raw, tmp_path_factory):
    dest, settings = tmp_path_factory.mktemp(request.param), resolve(request.param)
    # A number that counts up is no footage, so nothing is cut or dropped for its looks.
    assert cli.run(["prepare", str(raw), str(dest), f"--config={request.param}", "--keep=", "--nosplit_shots"]) == 0
    lines = [json.loads(line) for line in (dest / "train/metadata.jsonl").open()]
    paths = {(each["video_path"][:-4], round(each["start_us"] * settings.fps / 10**6)): each["video"] for each in lines}
    assert set(paths) == set(CLIPS[request.param])
    return dest, settings, [(dest / "train" / paths[key], *key, count) for key, count in CLIPS[request.param].items()]


def with_decord(path, order):
    reader = pytest.importorskip("decord", reason="decord has wheels for x86-64 alone").VideoReader(path, num_threads=1)
    return reader.get_avg_fps(), reader.get_batch(order(len(reader))).asnumpy()


def with_opencv(path, order):
    capture = cv2.VideoCapture(path)
    count = capture.get(cv2.CAP_PROP_FRAME_COUNT)
    frames = [capture.read()[1][..., ::-1] for _ in range(int(count))]
    assert not capture.read()[0]
    return capture.get(cv2.CAP_PROP_FPS), np.array(frames)[order(len(frames))]


def with_torchcodec(path, order):
    decoder = VideoDecoder(path, dimension_order="NHWC")
    return decoder.metadata.average_fps, decoder.get_frames_at(order(len(decoder))).data.numpy()


@pytest.mark.parametrize("read", [with_decord, with_opencv, with_torchcodec])
def test_each_file_has_the_promised_count_rate_size_and_frames(prepared, read):
    def order(count):
        return np.random.default_rng(0).permutation(count).tolist()

    _, settings, clips = prepared
    for path, name, before, count in clips:
        source, (rate, frames) = ALL[name], read(str(path), order)
        assert (rate, frames.shape) == (settings.fps, (count, *nearest(source, settings.size_buckets), 3)), path.name
        numbers = source.numbers(before / settings.fps, settings.fps, count)
        assert list(map(source.number_in, frames)) == [numbers[step] for step in order(count)], path.name
        assert frames[0][[0, 0, -1, -1], [0, -1, 0, -1]].min() > 70, path.name


@pytest.mark.parametrize("prepared", ["ltx"], indirect=True)
def test_the_sound_is_in_step_with_left_and_right_in_their_places(prepared):
    for path, _, before, count in prepared[2]:
        found = AudioDecoder(path).get_all_samples()
        sound, truth = found.data.numpy(), chirp(before / 24, count * 2000, 48000)
        assert (found.pts_seconds, found.sample_rate, len(sound)) == (0, 48000, 2)
        assert 0 <= sound.shape[1] - len(truth) < 1024  # Some decoders give all of AAC's last frame.
        assert abs(lag_and_gain(sound[0], before / 24)[0]) < 0.001
        assert sound[:, : len(truth)] @ truth / (truth @ truth) == pytest.approx(GAINS, abs=0.05)


def test_hugging_face_loads_the_folder(prepared, tmp_path):
    dest, _, clips = prepared
    loaded = datasets.load_dataset(str(dest), cache_dir=str(tmp_path))["train"]
    assert sorted(len(row["video"]) for row in loaded) == sorted(clip[-1] for clip in clips)
    assert "The wide one." in loaded["prompt"]
