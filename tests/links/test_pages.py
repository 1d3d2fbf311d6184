"""yt-dlp's generic extractor, on pages that the loopback server holds."""

import random
import re
import sys
import traceback
from pathlib import Path

import av
import pytest

from clipshard.errors import Reason, VideoError
from clipshard.links.download import fetch, version
from clipshard.links.formats import Needs, choose
from clipshard.settings.config import resolve
from support.http_server import drip, file, page, redirect, status
from support.videos import make_video, number_of

DATA = random.Random(0).randbytes(600_000)


@pytest.fixture(autouse=True)
def quiet_and_tidy(capfd, temp, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))  # No ffmpeg.
    yield
    assert capfd.readouterr() == ("", "")
    assert not list(temp.iterdir())


@pytest.fixture
def link(server):
    server.serve("/a.mp4", DATA)
    server.serve("/watch", page('<video src="/a.mp4?sig=SECRET"></video>'))
    return f"http://me:SECRET@{server.host}/watch?v=1&token=SECRET"


def fetched(link, **settings):
    with fetch(link, resolve(settings)) as path:
        return Path(path).read_bytes()


def failure(link, **settings):
    with pytest.raises(VideoError) as caught:
        fetched(link, **settings)
    assert "SECRET" not in "".join(traceback.format_exception(caught.value, limit=0))
    assert caught.value.__context__ is None
    return caught.value


def playlist(*segments):
    lines = "".join(f"#EXTINF:1,\n{segment}\n" for segment in segments)
    return f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n{lines}#EXT-X-ENDLIST\n".encode()


def test_a_pages_video_is_downloaded_once_whatever_the_users_config_says(server, link, tmp_path, monkeypatch):
    (tmp_path / "yt-dlp.conf").write_text("--max-filesize 1 --verbose")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    settings = resolve({"download_cache": tmp_path / "cache"})
    for _ in range(2):
        with fetch(link, settings, version(link, settings)) as path:
            assert Path(path).read_bytes() == DATA
    assert len(server.requests("/a.mp4")) == 1
    assert all("Authorization" in seen.headers for seen in server.seen)


def test_redirects_cuts_and_429_are_outlasted(server, link, pauses):
    server.fail("/watch", page(""), status(429, {"Retry-After": "9"}), redirect("/watch?again=1"))
    server.fail("/a.mp4", status(429, {"Retry-After": "11"}), file(DATA, cut_at=400_000), redirect("/a.mp4"))
    assert fetched(link) == DATA
    assert pauses[:2] == [9, 11]


@pytest.mark.parametrize(
    ("reply", "reason", "words", "requests"),
    [
        (status(404), Reason.DOWNLOAD_FAILED, "404", 1),
        (status(429), Reason.DOWNLOAD_FAILED, "429", 2),
        (file(DATA, ranges=False, cut_at=9000), Reason.DOWNLOAD_FAILED, "cut off", 2),
        (file(DATA, ranges=False, cut_at=9000, stall=True), Reason.DOWNLOAD_FAILED, "download_timeout", 2),
        (drip(b"HTTP/1.1 200 OK\r\n\r\n"), Reason.DOWNLOAD_FAILED, "download_timeout", 2),
        (file(DATA * 2), Reason.TOO_LARGE, "max_download_mb", 1),
    ],
)
def test_a_pages_video_has_the_same_limits_as_a_file(server, link, reply, reason, words, requests):
    server.serve("/a.mp4", reply)
    patience = 1 if words == "download_timeout" else 60
    error = failure(link, download_timeout=patience, download_retries=1, max_download_mb=1)
    assert (error.reason, len(server.requests("/a.mp4"))) == (reason, requests)
    assert words in error.detail


def test_a_known_sites_page_that_is_gone_is_missing(server):
    assert failure(server.url(f"/Mediasite/Play/{'1' * 32}?token=SECRET")).reason == Reason.MISSING


def test_an_extractors_own_complaint_is_passed_on(server):
    link = server.serve(f"/Mediasite/Play/{'1' * 32}", page("Redesigned"))
    server.serve("/Mediasite/PlayerService/PlayerService.svc/json/GetPlayerOptions", b"SECRET is no JSON")
    assert "yt-dlp says: " in failure(link + "?token=SECRET").detail


def test_an_optional_request_that_keeps_failing_does_not_fail_the_video(server, link):
    server.serve("/watch", page('<video><source src="/busy.m3u8"><source src="/a.mp4"></video>'))
    server.serve("/busy.m3u8", status(503))
    assert fetched(link) == DATA
    assert server.requests("/busy.m3u8")


def test_the_videos_host_learns_nothing_of_the_pages_secrets(server, other_server, link):
    server.serve("/watch", page(f'<video src="{other_server.serve("/a.mp4", DATA)}"></video>'))
    assert fetched(link) == DATA
    assert "SECRET" not in str(other_server.seen[0].headers)
    assert "Authorization" not in other_server.seen[0].headers


def test_a_cookie_that_the_page_sets_reaches_its_video(server, link):
    server.serve(
        "/watch",
        file(b'<html><video src="/a.mp4"></video>', {"Content-Type": "text/html", "Set-Cookie": "pass=SECRET"}),
    )
    fetched(link)
    assert server.requests("/a.mp4")[0].headers["Cookie"] == "pass=SECRET"


@pytest.mark.parametrize(
    ("body", "words"),
    [("Hello", "no video"), ('<video src="/a.mp4"></video><video src="/b.mp4"></video>', "several videos")],
)
def test_a_page_must_hold_just_one_video(server, link, body, words):
    server.serve("/watch", page(body))
    error = failure(link)
    assert error.reason == Reason.NOT_VIDEO
    assert words in error.detail
    assert not server.requests("/a.mp4")


def test_a_page_reaches_no_file_and_no_other_protocol(server, other_server, link, tmp_path):
    (tmp_path / "mine.mp4").write_bytes(DATA)
    mine = (tmp_path / "mine.mp4").as_uri()
    server.serve("/list.m3u8", playlist(mine))
    server.serve("/moved.mp4", redirect(mine))
    elsewhere = [f"{protocol}://{other_server.host}/a.mp4" for protocol in ("ftp", "rtmp")]
    for source in [mine, "/list.m3u8", "/moved.mp4", *elsewhere]:
        server.serve("/watch", page(f'<video src="{source}"></video>'))
        assert re.search("not http or https|not served over HTTP|no video", failure(link).detail)


def test_a_playlist_that_poses_as_a_file_opens_nothing(server, link):
    assert fetched(server.serve("/list.m3u8", playlist("/a.mp4"))) == playlist("/a.mp4")
    assert not server.requests("/a.mp4")


def test_fragments_are_joined_and_count_together_and_none_is_skipped(server, link):
    server.serve("/watch", page('<video src="/list.m3u8"></video>'))
    server.serve("/list.m3u8", playlist("/a.mp4", "/a.mp4"))
    assert fetched(link) == DATA * 2
    assert failure(link, max_download_mb=1).reason == Reason.TOO_LARGE
    server.serve("/list.m3u8", playlist("/a.mp4", "/gone.ts"))
    assert failure(link).reason == Reason.DOWNLOAD_FAILED


def serve_dash(server, sound, pictures):
    """Offer each picture without sound, and the sound apart, as large sites do."""
    videos = "".join(
        f'<Representation id="{side}" width="{side * 2}" height="{side}" codecs="avc1" bandwidth="1">'
        f"<BaseURL>{server.serve(f'/{side}.mp4', data)}</BaseURL></Representation>"
        for side, data in pictures.items()
    )
    manifest = (
        '<MPD xmlns="urn:mpeg:dash:schema:mpd:2011" type="static"><Period>'
        f'<AdaptationSet mimeType="video/mp4">{videos}</AdaptationSet>'
        '<AdaptationSet mimeType="audio/mp4"><Representation id="s" codecs="mp4a.40.2" bandwidth="1">'
        f"<BaseURL>{server.serve('/sound.m4a', sound)}</BaseURL></Representation>"
        "</AdaptationSet></Period></MPD>"
    )
    server.serve("/list.mpd", manifest.encode())
    server.serve("/watch", page('<video src="/list.mpd"></video>'))


def test_the_smallest_picture_that_is_large_enough_is_taken_and_cached_apart(server, link, tmp_path):
    serve_dash(server, b"sound", {side: b"%d" % side for side in (144, 360, 720, 1080)})
    for side, expected in [(64, b"360"), (400, b"720"), (2000, b"1080"), ("native", b"1080")]:
        assert fetched(link, short_side=side, download_cache=tmp_path / "cache") == expected
    assert not server.requests("/sound.m4a")


@pytest.mark.parametrize("settings", [{"keep": "source_height >= 720"}, {"box_columns": "box", "box_units": "pixels"}])
def test_the_largest_picture_is_taken_where_its_size_counts_though_a_smaller_was_built(
    server, link, tmp_path, settings
):
    serve_dash(server, b"sound", {side: b"%d" % side for side in (360, 1080)})
    found = {}
    for chosen in ({}, settings):
        resolved = resolve({"short_side": 64, "download_cache": tmp_path / "cache"} | chosen)
        with fetch(link, resolved, known := version(link, resolved)) as path:
            found[known] = Path(path).read_bytes()
    assert list(found.values()) == [b"360", b"1080"]


def decoded(path, kind):
    with av.open(str(path)) as container:
        return [(frame.time, frame.to_ndarray().tobytes()) for frame in container.decode(**{kind: 0})]


@pytest.mark.parametrize(
    ("picture", "sound"),
    [
        ({"path": "v.mp4"}, {"path": "s.mp4", "audio": "aac"}),
        ({"path": "v.webm", "codec": "libvpx-vp9"}, {"path": "s.mp4", "audio": "aac"}),
        ({"path": "v.mp4"}, {"path": "s.mkv", "audio": "libopus", "audio_rate": 48000}),
        ({"path": "v.ts"}, {"path": "s.ts", "audio": "aac"}),
    ],
    ids=["mp4", "webm with aac", "mp4 with opus", "mpeg-ts"],
)
def test_sound_that_is_served_apart_is_joined_unchanged(server, link, picture, sound, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    picture, sound = make_video(seconds=0.5, **picture), make_video(seconds=0.5, first=99, **sound)
    serve_dash(server, sound.read_bytes(), {360: picture.read_bytes()})
    with fetch(link, resolve({"decode_audio": True})) as path:
        for source, kind in [(picture, "video"), (sound, "audio")]:
            (times, data), (expected_times, expected) = (zip(*decoded(at, kind), strict=True) for at in (path, source))
            assert times == pytest.approx(expected_times, abs=0.002)
            assert data[:-1] == expected[:-1]
        with av.open(path) as container:
            assert number_of(next(container.decode(video=0)).to_ndarray(format="rgb24")) == 0


def test_sound_that_cannot_be_joined_fails_the_video(server, link):
    serve_dash(server, b"no sound", {360: b"no picture"})
    assert "could not be joined" in failure(link, decode_audio=True).detail


def test_sound_is_taken_from_a_small_format_and_the_picture_is_not():
    small = {"protocol": "https", "vcodec": "h264", "acodec": "aac"}
    large = {"protocol": "https", "vcodec": "h264", "acodec": "none"}
    assert choose([small, large], Needs(720, sound=True)) == [large, small]
    with pytest.raises(VideoError, match="sound is copy-protected"):
        choose([small | {"has_drm": True}, large], Needs(720, sound=True))


def test_without_yt_dlp_the_error_says_how_to_install_it(link, monkeypatch):
    monkeypatch.setitem(sys.modules, "yt_dlp", None)
    assert "pip install '.[yt-dlp]'" in failure(link).detail
