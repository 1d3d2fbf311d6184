"""Shot finding, on films that the tests splice, so that every transition's frames are known."""

from fractions import Fraction
from functools import cache

import av
import cv2
import numpy as np
import pytest

from clipshard.curation.shots import search
from clipshard.curation.shots.frames import HEIGHT, WIDTH, ThumbnailSequence
from clipshard.curation.shots.search import find_shots
from clipshard.curation.shots.transitions import find_transitions, shots_between
from clipshard.errors import VideoError
from clipshard.settings.config import resolve
from support.scenery import scenery

SETTINGS = resolve(None, {"csv_path": "unused.csv", "output_path": "unused", "workers": 2})
BLACK, WHITE = np.zeros((1, HEIGHT, WIDTH, 3)), np.full((1, HEIGHT, WIDTH, 3), 255)


@cache
def wall(seed):
    return scenery(seed, 2 * HEIGHT, 8 * WIDTH)


def take(seed, count, steps=0.15):
    """Return frames of a camera that moves by `steps` pixels a frame: one number, or an (x, y) for each frame."""
    moves = np.broadcast_to(steps, (count, 2)) * ([1, 0] if np.isscalar(steps) else 1)
    places = np.cumsum(moves, axis=0) + np.array([WIDTH, HEIGHT])
    return np.array(
        [cv2.getRectSubPix(wall(seed), (WIDTH, HEIGHT), place) for place in places.astype(float).tolist()], float
    )


def dissolved(old, new, length):
    share = np.linspace(0, 1, length + 2)[1:-1, None, None, None]
    return np.concatenate([old[:-length], old[-length:] * (1 - share) + new[:length] * share, new[length:]])


def faded(old, new, length, colour=BLACK, pause=0):
    plain = colour.repeat(length, axis=0)
    return np.concatenate([dissolved(old, plain, length), plain[:pause], dissolved(plain, new, length)])


def shots(frames, fps=25, sensitivity=1):
    """Return the first frame and the stop of each shot."""
    rgb = np.clip(frames, 0, 255).astype(np.uint8)
    planes = np.array([cv2.split(cv2.cvtColor(frame, cv2.COLOR_RGB2YCrCb)) for frame in rgb])
    times = np.round(np.arange(len(frames) + 1) * 1e6 / fps).astype(np.int64)
    sequence = ThumbnailSequence(planes, times[:-1], int(times[-1]))
    found = shots_between(find_transitions(sequence, sensitivity), sequence.end_us)
    return [(round(start * fps / 1e6), round((end or sequence.end_us) * fps / 1e6)) for start, end in found]


def near(expected, frames):
    return [pytest.approx(shot, abs=frames) for shot in expected]


@pytest.mark.parametrize("fps", [5, 24, 60])
def test_cuts_are_found_on_their_very_frame(fps):
    film = np.concatenate([take(1, 31), take(2, 14, 2), take(3, 20, 0), 0.25 * take(4, 20), 0.25 * take(5, 20)])
    assert shots(film, fps) == [(0, 31), (31, 45), (45, 65), (65, 85), (85, 105)]


def test_cuts_are_found_between_wide_bars_and_between_plain_colours():
    narrow = np.concatenate([take(1, 20), take(2, 20)])
    narrow[:, :, :22] = narrow[:, :, -22:] = 0
    plain = [np.full((20, HEIGHT, WIDTH, 3), colour) for colour in ((200, 0, 0), (0, 0, 200))]
    assert shots(np.concatenate([narrow, *plain])) == [(0, 20), (20, 40), (40, 60), (60, 80)]


@pytest.mark.parametrize(("length", "fps"), [(6, 25), (20, 25), (50, 25), (60, 60), (12, 12)])
def test_a_dissolve_is_one_transition_whose_frames_are_left_out(length, fps):
    film = dissolved(take(1, 40 + length), take(2, 40 + length), length)
    assert shots(film, fps) == near([(0, 40), (40 + length, 80 + length)], max(1, length / 8))


@pytest.mark.parametrize(("length", "colour", "pause"), [(5, BLACK, 0), (50, BLACK, 25), (12, WHITE, 0)])
def test_a_fade_out_and_in_is_one_transition(length, colour, pause):
    film = faded(take(1, 30 + length), take(2, 30 + length), length, colour, pause)
    assert shots(film) == near([(0, 30), (len(film) - 30, len(film))], 2)


def test_fades_at_the_start_and_the_end_are_left_out():
    black = BLACK.repeat(40, axis=0)
    assert shots(dissolved(dissolved(black[:25], take(1, 100), 25), black, 25)) == near([(25, 75)], 2)


def test_a_long_black_picture_is_a_shot_and_is_not_lost():
    film = dissolved(take(1, 40), BLACK.repeat(160, axis=0), 10)
    assert shots(film) == near([(0, 30), (40, 190)], 3)


def flashed():
    film = take(1, 60)
    film[20:22] = film[20:22] * 1.4 + 70
    film[40:45] += np.array([255, 130, 60, 30, 10])[:, None, None, None]
    return film


@pytest.mark.parametrize(
    "make",
    [
        flashed,
        lambda: take(1, 60, np.repeat([(0, 0), (7, 0), (0, 0)], 20, axis=0)),
        lambda: take(1, 60, np.diff(np.random.default_rng(0).normal(0, 1.5, (61, 2)), axis=0)),
        lambda: take(1, 60) * np.repeat([1, 0.55], 30)[:, None, None, None],
        lambda: take(1, 15, 4).repeat(4, axis=0),
        lambda: BLACK.repeat(60, axis=0),
    ],
    ids=["flashes", "quick pan", "shaky hands", "lamp turned down", "repeated frames", "black"],
)
def test_these_are_no_cuts(make):
    assert shots(make()) == [(0, 60)]


def lit(film, lights, length):
    """Return a film under lights that take turns, each for so many frames. One is a gain for each colour or pixel."""
    return np.array([frame * lights[number // length % len(lights)] for number, frame in enumerate(film)])


def spot(x, y):
    rows, columns = np.mgrid[:HEIGHT, :WIDTH]
    return np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 300)[..., None]


AMBER, TEAL, VIOLET = np.array([(1.2, 0.7, 0.1), (0.1, 0.9, 1), (0.7, 0.15, 1.2)])
LIGHTS = {
    "colours": ([AMBER, TEAL, VIOLET], 9),
    "a lamp that clips": ([0.7, 2.2], 14),
    "a lamp on one side": ([1, np.where(np.arange(WIDTH) < 36, 1.9, 1)[:, None]], 11),
    "spotlights": ([0.3 + 1.6 * spot(15, 12) * AMBER, 0.3 + 1.6 * spot(50, 24) * TEAL], 10),
    "a strobe": ([1.7, 0.3, 0.3], 1),
    "a light that is switched on": ([0.3 * TEAL, 1.4 * AMBER + 0.2], 30),
    "a lamp that throbs": (0.7 + 0.55 * np.cos(np.arange(24) * np.pi / 12), 1),
}


@pytest.mark.parametrize("light", LIGHTS)
def test_a_change_of_light_is_no_cut_and_hides_none(light):
    film = np.concatenate([take(1, 47, 1.5), take(2, 50, 0), take(3, 47)])
    assert shots(lit(film, *LIGHTS[light])) == [(0, 47), (47, 97), (97, 144)]


def crowd(seed, count):
    """Return frames in which strips of the picture move their own ways, too far for the flow if frames are skipped."""
    film = take(seed, count, 0.3)
    for number, speed in enumerate((1.2, -0.6, 0.8)):
        film[:, 9 * number : 9 * number + 9] = take(seed + 10 * number, count, speed)[:, 9 * number : 9 * number + 9]
    return film


def held(film, lengths, noise=0):
    """Return a film whose pictures stay for these numbers of frames, in turn, and then jump to where the film is."""
    lengths = np.resize(lengths, len(film))
    shown = np.repeat(np.cumsum(lengths) - lengths, lengths)[: len(film)]
    return film[shown] + np.random.default_rng(0).normal(0, noise, film.shape)


@pytest.mark.parametrize(
    ("lengths", "noise"),
    [([8], 0), ([12], 0), ([2, 3, 7], 0), ([3, 11, 1, 9], 0), ([1] * 20 + [10] + [1] * 18, 0), ([8], 2)],
    ids=["3 a second", "2 a second", "a cartoon", "uneven", "a stall", "noisy"],
)
def test_the_end_of_a_held_picture_is_no_cut_and_hides_none(lengths, noise):
    film = held(np.concatenate([crowd(1, 48), crowd(2, 48)]), lengths, noise)
    assert shots(film) == [(0, 48), (48, 96)]


def page(seed):
    """Return a slide of lines of writing."""
    paper, random = np.full((5 * HEIGHT, 5 * WIDTH, 3), 255, np.uint8), np.random.default_rng(seed)
    for top in range(random.integers(20, 40), 170, 36):
        cv2.putText(paper, "".join(random.choice(list("aeHkmW  "), 14)), (10, top), 0, 1, (0, 0, 0), 2)
    return cv2.resize(paper, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)[None]


@pytest.mark.parametrize("length", [8, 25, 60])
@pytest.mark.parametrize("slide", [lambda seed: take(seed, 1), page], ids=["photographs", "writing"])
def test_each_slide_of_a_show_is_a_shot(slide, length):
    film = np.concatenate([slide(seed) for seed in range(6)]).repeat(length, axis=0)
    assert shots(film) == [(start, start + length) for start in range(0, len(film), length)]


def test_flat_drawings_whose_edges_lie_in_the_same_places_are_other_shots():
    levels = np.array([[40, 200, 40, 200], [200, 40, 200, 40]] * 2)[..., None].repeat(3, 2)
    boards = [each.repeat(HEIGHT // 4, 0).repeat(WIDTH // 4, 1) for each in (levels // 4, 255 - levels // 4)]
    assert shots(np.repeat(boards, 40, axis=0)) == [(0, 40), (40, 80)]


def test_a_keener_setting_finds_a_change_of_a_small_part():
    film = take(1, 40, 0)
    film[20:, :12, :32] = take(2, 20, 0)[:, :12, :32]
    assert (shots(film), shots(film, sensitivity=4)) == ([(0, 40)], [(0, 20), (20, 40)])


def test_a_single_frame_is_one_shot():
    assert shots(take(1, 1), fps=100) == [(0, 1)]


RATE = Fraction(30000, 1001)


def write(path, frames):
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", RATE, options={"preset": "veryfast", "g": "40", "threads": "1"})
        stream.width, stream.height = WIDTH, HEIGHT
        for frame in frames:
            planes = cv2.cvtColor(frame.astype(np.uint8), cv2.COLOR_RGB2YUV_I420)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        container.mux(stream.encode(None))
    return str(path), round(len(frames) / RATE * 10**6)


def search_file(path, end_us, tasks=None):
    def run(task):
        if tasks is not None:
            tasks.append(task)
        return task.run(SETTINGS)

    return find_shots(path, end_us, 1, SETTINGS, run)


def test_stretches_give_the_shots_of_a_single_pass(tmp_path, monkeypatch):
    # The seams fall at frames 300, 600 and 900: on a cut, in a dissolve and in a fade.
    film = np.concatenate([take(1, 300), faded(dissolved(take(2, 320), take(3, 305), 40), take(4, 295), 20, pause=20)])
    video, tasks = write(tmp_path / "film.mp4", film), []
    single = search_file(*video)
    monkeypatch.setattr(search, "LONGEST_US", video[1] // 4 + 1)
    assert search_file(*video, tasks) == single
    assert (len(tasks), len(single)) == (4, 4)
    assert (single[0], single[1][0], single[-1][1]) == ((0, 10_010_000), 10_010_000, None)


def test_the_shots_before_a_file_breaks_off_are_found(tmp_path):
    path, end_us = write(tmp_path / "film.mkv", np.concatenate([take(1, 30), take(2, 30), take(3, 200, 1)]))
    data = (tmp_path / "film.mkv").read_bytes()
    (tmp_path / "film.mkv").write_bytes(data[: len(data) * 3 // 4])
    assert search_file(path, end_us) == [(0, 1_001_000), (1_001_000, 2_002_000), (2_002_000, None)]


def slides(path, seconds_apart):
    """Write three pictures, each on screen for so long."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("ffv1", 1, width=WIDTH, height=HEIGHT)
        for number, picture in enumerate([take(1, 1), BLACK, take(2, 1)]):
            frame = av.VideoFrame.from_ndarray(picture[0].astype(np.uint8), "rgb24")
            frame.pts = number * seconds_apart
            container.mux(stream.encode(frame))
    return str(path), (2 * seconds_apart + 1) * 10**6


def test_frames_that_are_days_apart_take_few_stretches_and_give_the_shots_that_near_ones_do(tmp_path):
    tasks = []
    near_ones, far_ones = search_file(*slides(tmp_path / "a.mkv", 100)), slides(tmp_path / "b.mkv", 200_000)
    assert near_ones == [(0, 10**8), (10**8, 2 * 10**8), (2 * 10**8, None)]
    assert search_file(*far_ones, tasks) == [(0, 2 * 10**11), (2 * 10**11, 4 * 10**11), (4 * 10**11, None)]
    assert len(tasks) < 30


def test_a_source_that_lasts_for_months_is_refused_unread(tmp_path):
    tasks = []
    with pytest.raises(VideoError, match="231 days"):
        search_file(*slides(tmp_path / "a.mkv", 10**7), tasks)
    assert tasks == []
