import pickle
import shutil

import av
import numpy as np
import psutil
import pytest
import torch
from torch.utils.data import DataLoader

from clipshard import UsageError, VideoError, heartbeat
from clipshard.media.decoding.codec import PacketDecoder
from clipshard.readers.pytorch import FramePairDataset
from support import http_server
from support.videos import colour_error, make_video, number_of


def numbers(pair):
    return [number_of(frame.permute(1, 2, 0).numpy() * 255) for frame in torch.cat(list(pair))]


def runs(*starts, count=6, step=2):
    return [list(range(start, start + count * step, step)) for start in starts]


@pytest.fixture
def server():
    with http_server.Server() as server:
        yield server


def test_samples_step_through_each_video_at_its_own_size(footage):
    dataset = FramePairDataset([footage / "tall.mp4", footage / "wide.mov"], [None, (1.5, "0:00:02.5")])
    assert list(map(numbers, dataset)) == runs(1000, 1006, 1012, 1018, 45, 51, 57, 63)
    given, target = dataset[-1]
    assert (given.shape, target.shape, given.dtype) == ((3, 3, 96, 160), (3, 3, 96, 160), torch.float32)
    assert dataset[0][0].shape == (3, 3, 160, 96)
    assert colour_error(given[0].permute(1, 2, 0).numpy() * 255) < 5


@pytest.mark.parametrize(("frames", "samples"), [(11, 1), (16, 1), (17, 2)])
def test_only_samples_wholly_in_the_interval_count(footage, frames, samples):
    assert len(FramePairDataset([footage / "wide.mov"], [(1, 1 + frames / 30)])) == samples


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mkv", "libx264"), ("a.ts", "libx264"), ("a.avi", "libx264"), ("a.mpg", "mpeg2video"), ("a.webm", "libvpx")],
)
def test_frames_are_exact_in_any_container(tmp_path, name, codec):
    video = make_video(tmp_path / name, 4, codec=codec, gop=12)
    dataset = FramePairDataset([video], [(1, None)], 2, 3, 5)
    assert list(map(numbers, dataset)) == runs(*range(30, 111, 15), count=4, step=3)


def test_a_variable_rate_is_counted_in_frames(tmp_path):
    video = make_video(tmp_path / "a.mp4", 1, keep=lambda number: number % 5 == 0 or number < 3)
    assert list(map(numbers, FramePairDataset(video, None, 2, 1, 4))) == [[0, 1, 2, 5], [10, 15, 20, 25]]


def test_a_sample_reads_only_the_packets_near_it(tmp_path, monkeypatch):
    dataset, steps = FramePairDataset(make_video(tmp_path / "a.mp4", 40, size=(48, 32))), []
    monkeypatch.setattr(heartbeat, "beat", lambda: steps.append(1))  # It is called for each packet read or decoded.
    assert [numbers(dataset[150])] == runs(900)
    assert 0 < len(steps) < 120


def test_samples_in_order_decode_each_frame_once(tmp_path, monkeypatch):
    dataset, packets = FramePairDataset(make_video(tmp_path / "a.mp4", 30, size=(48, 32), gop=120)), []
    decode = PacketDecoder.decode
    monkeypatch.setattr(PacketDecoder, "decode", lambda *given, **more: packets.append(1) or decode(*given, **more))
    assert list(map(numbers, dataset)) == runs(*range(0, 890, 6))
    assert len(packets) < 1.2 * 900


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.avi", "libx264"), ("a.mpg", "mpeg2video")])
def test_a_sample_does_not_depend_on_those_before_it(tmp_path, name, codec):
    video = make_video(tmp_path / name, 5, size=(48, 32), codec=codec, gop=20)
    dataset, random = FramePairDataset([video, video], [None, (1, 3)]), np.random.default_rng(0)
    alone = [torch.cat(pickle.loads(pickle.dumps(dataset))[number]) for number in range(len(dataset))]
    batches = [number for first in range(0, len(dataset), 6) for number in range(first, min(first + 3, len(dataset)))]
    for number in [*range(len(dataset)), *batches, *random.integers(len(dataset), size=40), 3, 3, 2, 1]:
        assert torch.equal(torch.cat(dataset[number]), alone[number])


def test_damage_fails_the_same_samples_in_order_as_alone(tmp_path):
    video = make_video(tmp_path / "a.mp4", 4)
    with av.open(video) as file:
        packet = list(file.demux(video=0))[60]
    data = bytearray(video.read_bytes())
    data[packet.pos + 8 : packet.pos + packet.size] = bytes([255]) * (packet.size - 8)
    video.write_bytes(data)
    dataset = FramePairDataset(video)

    def outcome(dataset, number):
        try:
            return numbers(dataset[number])
        except VideoError as error:
            return error.reason

    alone = [outcome(pickle.loads(pickle.dumps(dataset)), number) for number in range(len(dataset))]
    assert (alone[0], alone[10], alone[-1]) == (*runs(0), "damaged", *runs(108))
    assert [outcome(dataset, number) for number in range(len(dataset))] == alone


def test_a_random_offset_follows_the_seed_and_stays_below_a_hop(footage):
    def first(seed):
        return numbers(FramePairDataset(footage / "tall.mp4", random_offset=True, seed=seed)[0])[0] - 1000

    offsets = [first(seed) for seed in range(30)]
    assert set(offsets) == set(range(6))
    assert offsets[:5] == [first(seed) for seed in range(5)]


def test_each_epoch_has_its_own_offset_and_as_many_samples_in_a_persistent_worker(footage):
    dataset = FramePairDataset(footage / "tall.mp4", random_offset=True)
    loader, epochs = DataLoader(dataset, batch_size=None, num_workers=1, persistent_workers=True), []
    for epoch in [*range(6), 0]:
        dataset.set_epoch(epoch)
        epochs.append([numbers(pair) for pair in loader])
    assert len({samples[0][0] for samples in epochs}) > 2
    assert {len(samples) for samples in epochs} == {len(dataset)}
    assert all([sample] == runs(sample[0]) for samples in epochs for sample in samples)
    assert epochs[-1] == epochs[0]


def test_dicts_are_matched_by_key_and_a_video_with_no_interval_is_whole(footage):
    videos = {"tall": footage / "tall.mp4", "late": footage / "wide.mov", "early": footage / "wide.mov"}
    dataset = FramePairDataset(videos, {"early": (0, 0.4), "late": ("0:00:02", 2.4)})
    assert list(map(numbers, dataset)) == runs(1000, 1006, 1012, 1018, 60, 0)
    with pytest.raises(UsageError, match="keys that videos lacks: 'lat'"):
        FramePairDataset(videos, {"lat": (0, 1)})


def test_train_and_test_share_no_frame_even_where_intervals_overlap(footage):
    def frames(split):
        videos = [footage / "wide.mov", footage / ".." / footage.name / "wide.mov"]
        dataset = FramePairDataset(videos, [(0, 1), (0, 2)], 1, 1, 2, split=split, test_fraction=0.2)
        return {number for pair in dataset for number in numbers(pair)}

    assert frames("test") == {*range(24, 30), *range(48, 60)}
    assert frames("train") == {*range(24), *range(30, 48)}


def test_a_transform_gets_pil_images_and_the_same_draws_for_a_whole_sample(footage):
    def transform(image):
        return torch.tensor([*image.size, number_of(np.asarray(image)), torch.rand(())])

    dataset = FramePairDataset(footage / "tall.mp4", transform=transform)
    made = torch.cat(dataset[0])
    assert made[:, :3].tolist() == [[96, 160, number] for number in range(1000, 1012, 2)]
    assert len(set(made[:, 3].tolist())) == 1
    assert dataset[0][0][0, 3] != made[0, 3]


def test_a_link_is_downloaded_once_to_the_cache(footage, server, tmp_path):
    link = server.serve("/a.mp4", (footage / "tall.mp4").read_bytes())
    for _ in range(2):
        assert list(map(numbers, FramePairDataset([link], download_cache=tmp_path))) == runs(1000, 1006, 1012, 1018)
    assert len(server.requests("/a.mp4")) == 1


@pytest.mark.parametrize("ranges", [True, False])
def test_a_streamed_link_works_in_forked_workers_and_pickled(footage, server, ranges):
    dataset = FramePairDataset(
        [server.serve("/a.mp4", http_server.file((footage / "tall.mp4").read_bytes(), ranges=ranges))]
    )
    for source in (DataLoader(dataset, batch_size=None, num_workers=2), pickle.loads(pickle.dumps(dataset)), dataset):
        assert list(map(numbers, source)) == runs(1000, 1006, 1012, 1018)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="It needs the ffmpeg program.")
def test_forked_workers_leave_their_parents_open_video_alone(footage, server):
    link = server.serve("/a.mp4", http_server.file((footage / "tall.mp4").read_bytes()))
    dataset = FramePairDataset([link], decoder="ffmpeg")
    assert [numbers(dataset[0]), numbers(dataset[1])] == runs(1000, 1006)
    for source in (*[DataLoader(dataset, batch_size=None, num_workers=1)] * 2, dataset):
        assert list(map(numbers, source)) == runs(1000, 1006, 1012, 1018)


def test_few_files_are_open_however_many_videos_there_are(footage, server):
    reply = http_server.file((footage / "tall.mp4").read_bytes(), ranges=False)
    videos = [server.serve(f"/{k}.mp4", reply) for k in range(20)] + [footage / "tall.mp4"] * 20
    before = psutil.Process().num_fds()
    dataset = FramePairDataset(videos, skip_step=30)
    assert list(map(numbers, dataset)) == runs(1000) * 40
    assert psutil.Process().num_fds() - before < 10


def test_a_video_too_short_for_a_sample_is_named(footage, caplog):
    assert len(FramePairDataset([footage / "wide.mov", footage / "tall.mp4"], [(0, 0.2), None])) == 4
    assert "wide.mov" in caplog.text
    with pytest.raises(UsageError, match=r"spans 11 frames, and none fits in the test part of .*tall\.mp4"):
        FramePairDataset(footage / "tall.mp4", split="test")


def test_a_bad_video_is_named_at_once(footage):
    with pytest.raises(VideoError, match=r"tall\.mp4: start 5 s is past the end"):
        FramePairDataset([footage / "tall.mp4"], [(5, 6)])


def test_a_video_that_shrinks_later_is_an_error(tmp_path):
    dataset = FramePairDataset(make_video(tmp_path / "a.mp4", 2))
    make_video(tmp_path / "a.mp4", 1)
    with pytest.raises(VideoError, match=r"a\.mp4: .*changed"):
        dataset[-1]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"intervals": (0, 1)}, "not 1 video and 2 intervals"),
        ({"intervals": [3]}, r"an interval is \(start, end\)"),
        ({"intervals": {"a": (0, 1)}}, "videos must be a dict"),
        ({"n_frames": 0}, "n_frames must be"),
        ({"split": "val"}, "split must be one of train, test"),
        ({"test_fraction": 1}, "test_fraction must be"),
        ({"fps": 5}, "fps has no effect"),
    ],
)
def test_a_wrong_argument_is_refused(footage, keywords, message):
    with pytest.raises(UsageError, match=message):
        FramePairDataset([footage / "tall.mp4"], **keywords)
