"""A folder of numbered images is a silent video at `image_rate`."""

import re
import shutil
from fractions import Fraction

import cv2
import numpy as np
import pytest
from PIL import Image

import clipshard
from clipshard.errors import Reason, UsageError, VideoError
from clipshard.media.image_series import folder_version
from clipshard.pipeline import build
from clipshard.readers.pytorch import FramePairDataset
from clipshard.settings.config import resolve
from clipshard.steps import producers
from support.datasets import write_manifest
from support.formats import produced
from support.videos import colour_error, number_of, stamped

SETTINGS = {"image_rate": 12, "fps": "native", "short_side": "native"}


def make_folder(folder, name="{}.jpg", numbers=range(1, 25)):
    folder.mkdir()
    for number in numbers:
        Image.fromarray(stamped(number)).save(folder / name.format(number), quality=95)
    return f"{folder}/"


def shown(contents):
    return [number_of(frame) for frame in contents.frames()]


@pytest.mark.parametrize("name", ["{}.jpg", "{:05d}.JPEG", "v2_frame_{}.png", "{}.bmp", "{}.webp", "{}.tif"])
def test_images_are_shown_in_numeric_order_and_true_colours(tmp_path, name):
    location = make_folder(tmp_path / "a", name, range(8, 12))
    (tmp_path / "a" / "._8.jpg").write_bytes(b"macOS")
    (tmp_path / "a" / "notes1.txt").write_text("no image")
    (clip,) = produced(producers, location, **SETTINGS)
    assert shown(clip) == [8, 9, 10, 11]
    assert max(map(colour_error, clip.frames())) < 6


def test_a_clip_is_sampled_at_the_stated_rate_and_is_silent(tmp_path):
    location = make_folder(tmp_path / "a")
    (clip,) = produced(producers, location, [(0.5, 9)], image_rate=12, fps=4, decode_audio=True, sample_rate=8000)
    assert shown(clip) == [7, 10, 13, 16, 19, 22]
    assert (clip.facts.end_us, clip.facts.clamped, clip.facts.has_audio) == (2_000_000, True, False)
    assert np.array_equal(clip.sound(), np.zeros(12000))
    assert producers.find_end(location, resolve(None, SETTINGS)) == Fraction(2)


@pytest.mark.parametrize("kind", ["tar", "zip"])
def test_a_folder_in_an_archive_is_read_in_place(tmp_path, kind):
    make_folder(tmp_path / "a", numbers=range(3))
    archive = shutil.make_archive(tmp_path / "frames", kind, tmp_path, "a")
    assert folder_version(f"{archive}/a", resolve())
    assert shown(produced(producers, f"{archive}/a/", **SETTINGS)[0]) == [0, 1, 2]


def test_a_gap_fails_only_the_clips_that_it_is_in(tmp_path):
    location = make_folder(tmp_path / "a", numbers=[*range(1, 7), *range(9, 25)])
    before, across, after = produced(producers, location, [(0, 0.5), (0, 1), (1, 1.25)], **SETTINGS)
    assert (shown(before), shown(after)) == ([1, 2, 3, 4, 5, 6], [13, 14, 15])
    assert (across.reason, across.detail) == (Reason.DAMAGED, "the folder has no image between numbers 6 and 9.")


@pytest.mark.parametrize("name", ["{}.jpg", "{}.png"])
@pytest.mark.parametrize("kept", [0, 0.5, 0.9])
def test_an_image_that_is_cut_short_fails_the_clip(tmp_path, name, kept):
    location = make_folder(tmp_path / "a", name, range(3))
    image = tmp_path / "a" / name.format(1)
    image.write_bytes(image.read_bytes()[: int(image.stat().st_size * kept)])
    (error,) = produced(producers, location, **SETTINGS)
    assert error.reason is Reason.DAMAGED
    assert image.name in error.detail


@pytest.mark.parametrize("other", ["01.jpg", "1.png", "flow_x_3.jpg"])
def test_two_series_in_one_folder_are_refused(tmp_path, other):
    location = make_folder(tmp_path / "a", numbers=range(3))
    shutil.copy(tmp_path / "a" / "1.jpg", tmp_path / "a" / other)
    with pytest.raises(VideoError, match="more than one series"):
        produced(producers, location, **SETTINGS)


SERIES = {
    "camera last": ["0009_cam1", "0010_cam1", "0011_cam1"],
    "every tenth": ["f1", "f11", "f21", "f31"],
    "12 of 30 a second": ["0", "2", "5", "7", "10"],
    "milliseconds": ["0", "33", "67", "100", "133"],
    "nanoseconds": ["1403636579763555584", "1403636579813555456", "1403636579863555584"],
    "unix seconds": ["1305031102.943304", "1305031102.975304", "1305031103.011215"],
    "seconds and nanoseconds": ["1403636579_950000000", "1403636580_000000000", "1403636580_050000000"],
    "unpadded fractions": ["0.04", "0.08", "0.12", "0.16", "0.2"],
    "a take's number": ["take1.8", "take1.9", "take1.10", "take1.11"],
    "number and time": ["9_0.30s", "10_0.33s", "11_0.37s"],
    "date and number": ["20240101_120059_0009", "20240101_120059_0010", "20240101_120100_0011"],
    "new year": ["2023-12-31 23.59.58", "2023-12-31 23.59.59", "2024-01-01 00.00.00"],
    "compact date": ["IMG_20240229235950", "IMG_20240229235955", "IMG_20240301000000"],
    "every fifth and the last": ["0", "5", "10", "15", "16"],
    "days": ["2024-05-30", "2024-05-31", "2024-06-01", "2024-06-02"],
    "compact days": ["20240228", "20240229", "20240301"],
    "two whole seconds": [f"t{number / 10:.1f}" for number in range(20)],
    "time of day": ["09-59-59-900", "09-59-59-950", "10-00-00-000"],
}


def named_folder(folder, names):
    folder.mkdir(exist_ok=True)
    for number, name in enumerate(names):
        Image.fromarray(stamped(number)).save(folder / f"{name}.png")
    return f"{folder}/"


@pytest.mark.parametrize("names", SERIES.values(), ids=SERIES)
def test_a_series_is_in_order_and_image_rate_images_make_a_second(tmp_path, names):
    (clip,) = produced(producers, named_folder(tmp_path, names), **SETTINGS | {"image_rate": 10})
    assert (shown(clip), clip.facts.end_us) == (list(range(len(names))), 100_000 * len(names))


@pytest.mark.parametrize(
    ("names", "between"),
    [
        (["0", "5", "15", "25"], "5 and 15"),
        (["1_cam1", "2_cam1", "4_cam1"], "2 and 4"),
        (["0", "33", "67", "133", "167"], "67 and 133"),
        (["10.933", "10.967", "11.033", "11.067"], "10.967 and 11.033"),
    ],
)
def test_a_gap_in_a_stepped_or_timed_series_fails(tmp_path, names, between):
    (error,) = produced(producers, named_folder(tmp_path, names), **SETTINGS)
    assert error.detail == f"the folder has no image between numbers {between}."


@pytest.mark.parametrize(
    "forms",
    [
        ("img_{:05}", "flow_x_{:05}", "flow_y_{:05}"),
        ("{:04}_cam1", "{:04}_cam2"),
        ("cam1.{:04}", "cam2.{:04}"),
        ("{}", "{}_mask"),
        ("[rgb]1305031102.{}", "[depth]1305031102.{}"),
    ],
)
def test_the_patterns_in_a_refusal_each_pick_one_series(tmp_path, forms):
    location = named_folder(tmp_path, [form.format(number) for form in forms for number in range(3)])
    with pytest.raises(VideoError, match="more than one series") as caught:
        produced(producers, location, **SETTINGS)
    patterns = re.findall("'(.*?)'", caught.value.detail.partition("image_pattern")[2])
    found = [shown(produced(producers, location, image_pattern=each, **SETTINGS)[0]) for each in patterns]
    assert sorted(found) == [[0, 1, 2], [3, 4, 5], [6, 7, 8]][: len(forms)]


@pytest.mark.parametrize(
    "names",
    [
        [f"cam{camera}.{number}" for camera in (1, 2) for number in range(10)],
        [f"01_0{camera}_{number:02}" for camera in (1, 2) for number in range(60)],
        [f"town_00000{number // 3}_{number:06}" for number in range(6)],
    ],
    ids=["like tenths", "like a clock", "two drives"],
)
def test_two_series_are_not_taken_for_one_clock(tmp_path, names):
    with pytest.raises(VideoError, match="more than one series"):
        produced(producers, named_folder(tmp_path, names), **SETTINGS)


def test_names_with_no_order_and_a_pattern_that_matches_nothing_are_named_as_the_cause(tmp_path):
    with pytest.raises(VideoError, match="names give no order"):
        produced(producers, named_folder(tmp_path / "a", ["3fa9c", "b71e0", "c4d"]), **SETTINGS)
    with pytest.raises(VideoError, match=r"'rgb\*' matches none .* such as 'img\*.png'"):
        produced(producers, named_folder(tmp_path / "b", ["img1", "img2"]), image_pattern="rgb*", **SETTINGS)


def test_depth_maps_in_another_format_beside_the_frames_are_left_out(tmp_path):
    location = make_folder(tmp_path / "a", numbers=range(2))
    Image.new("L", (8, 8)).save(tmp_path / "a/0.pgm")
    assert shown(produced(producers, location, **SETTINGS)[0]) == [0, 1]


def test_another_pattern_decodes_afresh_and_finds_its_own_shots(tmp_path):
    (tmp_path / "a").mkdir()
    scenes = [cv2.resize(each, (64, 48)) for each in np.random.default_rng(0).integers(0, 256, (2, 6, 8, 3), np.uint8)]
    for number in range(48):
        cv2.imwrite(tmp_path / f"a/cut_{number}.png", scenes[number // 24])
        cv2.imwrite(tmp_path / f"a/still_{number}.png", scenes[0])
    manifest = write_manifest(tmp_path / "train.csv", [{"video_path": "a"}])
    for pattern, shots in (("still_*", 1), ("cut_*", 2)):
        built = build(manifest, tmp_path / "out", image_pattern=pattern, split_shots=True, workers=1, **SETTINGS)
        assert (built["num_examples"], built["last_run"]["decoded"]) == (shots, shots)


@pytest.mark.parametrize("place", ["a", "frames.zip/a"])
def test_the_readers_of_videos_take_a_folder_as_a_build_does(tmp_path, place):
    named_folder(tmp_path / "a", [f"{5 * number}_{kind}1" for kind in ("rgb", "flow") for number in range(6)])
    shutil.make_archive(tmp_path / "frames", "zip", tmp_path, "a")
    chosen = {"image_rate": 2, "image_pattern": "*rgb*"}
    frames, _ = clipshard.load_video(tmp_path / place, {"fps": 1, "short_side": "native"}, normalize=None, **chosen)
    assert [number_of(frame.transpose(1, 2, 0)) for frame in frames] == [0, 2, 4]
    pairs = FramePairDataset([tmp_path / place], n_frames=1, sample_step=1, skip_step=2, **chosen)
    found = [[number_of(half[0].permute(1, 2, 0).numpy() * 255) for half in pairs[at]] for at in range(len(pairs))]
    assert found == [[0, 1], [2, 3], [4, 5]]
    with pytest.raises(VideoError, match="Set image_rate"):
        clipshard.load_video(tmp_path / place)


@pytest.mark.parametrize(("name", "channels"), [("{}.png", 1), ("{}.tif", 1), ("{}.pgm", 1), ("{}.png", 3)])
@pytest.mark.parametrize(("levels", "notes"), [((0, 4095), ("dim_frames",)), ((4095, 50_000), ()), ((0, 0), ())])
def test_deep_images_that_use_little_of_their_range_are_noted(tmp_path, name, channels, levels, notes):
    for number, level in enumerate(levels):
        image = np.full((48, 64, channels), level, np.uint16)
        image[:4] = 65535  # No depth was measured here.
        cv2.imwrite(tmp_path / name.format(number), image)
    assert produced(producers, f"{tmp_path}/", **SETTINGS)[0].facts.notes == notes


def test_under_copy_images_are_encoded_and_noted(tmp_path):
    (clip,) = produced(producers, make_folder(tmp_path / "a", numbers=range(3)), frame_format="copy", **SETTINGS)
    assert (shown(clip), clip.facts.notes) == ([0, 1, 2], ("not_copied",))


def test_the_version_follows_every_image(tmp_path):
    location = make_folder(tmp_path / "a", numbers=range(3))
    versions = [folder_version(location, resolve()), folder_version(location.rstrip("/"), resolve())]
    Image.fromarray(stamped(77)).save(tmp_path / "a" / "1.jpg")
    versions.append(folder_version(location, resolve()))
    (tmp_path / "a" / "2.jpg").rename(tmp_path / "a" / "3.jpg")
    versions.append(folder_version(location, resolve()))
    assert versions[0] == versions[1]
    assert len(set(versions)) == 3
    assert [folder_version(str(path), resolve()) for path in (tmp_path, tmp_path / "nothing")] == [None, None]


def test_a_build_takes_folders_and_decodes_again_only_the_one_that_changed(tmp_path):
    for name in "ab":
        make_folder(tmp_path / name)
    manifest = write_manifest(tmp_path / "train.csv", [{"video_path": "a", "id": "a"}, {"video_path": "b/", "id": "b"}])
    settings = {"image_rate": 12, "fps": 2, "segment_seconds": 1, "workers": 1}
    build(manifest, tmp_path / "out", **settings)
    Image.fromarray(stamped(99)).save(tmp_path / "b" / "7.jpg")
    assert build(manifest, tmp_path / "out", **settings)["last_run"]["decoded"] == 2
    found = {item["id"]: list(map(number_of, item["frames"])) for item in clipshard.Dataset(tmp_path / "out", "train")}
    assert found == {"a#0": [1, 7], "a#1": [13, 19], "b#0": [1, 99], "b#1": [13, 19]}


def test_a_folder_without_a_rate_names_the_setting(tmp_path):
    make_folder(tmp_path / "a", numbers=[1])
    with pytest.raises(UsageError, match="image_rate"):
        build(write_manifest(tmp_path / "train.csv", [{"video_path": "a"}]), tmp_path / "out")
