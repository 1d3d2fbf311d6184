"""Opens the report in a real browser, with labels, captions and paths that try to run, load or break out."""

import itertools
import math

import pytest

from clipshard.curation.duplicates.list_file import Member, to_csv
from clipshard.pipeline import build
from support.annotated import build_annotated
from support.datasets import run, write_manifest
from support.raw_footage import write_sources
from support.videos import make_video

HOSTILE = [
    "<script>document.title='run'</script>",
    '"><img src=http://127.0.0.1:9/a.png onerror=alert(1)>',
    "</style><style>@import 'http://127.0.0.1:9/b.css'</style>",
    "' onmouseover='alert(1)' {{ 7*7 }} &amp; <!--",
]
AWKWARD = ["W" * 2000, "\u202eevil\x1b[31m", "ريشة طائرة 🏸 羽毛球"]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    make_video(folder / "<i>.mp4", audio="aac")
    rows = [{"id": text, "video_path": "<i>.mp4", "label": text, "caption": text} for text in HOSTILE + AWKWARD]
    rows.append({"id": "gone", "video_path": HOSTILE[0], "label": HOSTILE[0]})
    for name, listed in (("train", rows), ("<val>", rows[:1])):
        build(write_manifest(folder / "list.csv", listed), folder / "out", split=name, decode_audio=True)
    run("report", folder / "out", check=True)
    return folder / "out/_meta/report.html"


@pytest.fixture(scope="module")
def curated(tmp_path_factory):
    """Has annotations, features, scores, a dropped clip and a leak."""
    folder = tmp_path_factory.mktemp("curated")
    out = build_annotated(folder, HOSTILE[1], features=["log_mel", "quality"])
    make_video(folder / "tall.mp4", size=(96, 160))
    row = {"video_path": "tall.mp4", "x0": 0.25, "y0": 0.25, "x1": 1, "y1": 0.75}
    rows = [row | {"id": text, "end": (k + 1) / 4} for k, text in enumerate(HOSTILE + AWKWARD)]
    manifest = write_manifest(folder / "val.csv", rows)
    build(manifest, out, box_columns=["x0", "y0", "x1", "y1"], features=["quality"], keep="seconds > 0.3")
    members = [Member(HOSTILE[0], "val", text, False) for text in [*HOSTILE[:2], AWKWARD[0]]]
    (out / "_meta/duplicates.csv").write_bytes(to_csv([Member(HOSTILE[0], "train", "long", True), *members]))
    run("report", out, check=True)
    return out / "_meta/report.html"


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_loads_nothing_logs_nothing_and_fits(browser, report, width):
    page, events, requests = browser.new_page(viewport={"width": width, "height": 800}), [], []
    for kind in ("console", "pageerror", "dialog"):
        page.on(kind, lambda event: events.append(str(event)))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri(), wait_until="networkidle")

    assert events == []
    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [160] * 8 * 8
    assert page.evaluate("getComputedStyle(document.querySelector('.film')).display") == "grid"
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.locator("script, body style, val, [onmouseover], [onerror]").count() == 0
    assert set(HOSTILE) < set(page.locator(".caption").all_inner_texts())
    assert set(HOSTILE) < set(page.locator(".group h3 bdi").all_inner_texts())
    assert "1 video is in both train and <val>." in page.locator(".warning h3").all_inner_texts()


BOX_ON_ITS_FRAME = """frame => {
    const image = frame.querySelector("img").getBoundingClientRect(), rect = frame.querySelector("rect");
    const {x, y, width, height} = rect.getBBox(), matrix = rect.getScreenCTM();
    return [[x, y], [x + width, y + height]].map(corner => new DOMPoint(...corner).matrixTransform(matrix))
        .flatMap(point => [(point.x - image.x) / image.width, (point.y - image.y) / image.height]);
}"""


@pytest.mark.parametrize("width", [1280, 360])
def test_annotations_scores_and_duplicates_fit_and_stay_text(browser, curated, width):
    page, events = browser.new_page(viewport={"width": width, "height": 800}), []
    for kind in ("console", "pageerror", "dialog"):
        page.on(kind, lambda event: events.append(str(event)))
    page.goto(curated.as_uri(), wait_until="networkidle")
    page.screenshot(path=curated.with_name(f"{width}.png"), full_page=True)

    assert events == []
    assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.locator("script, body style, [onmouseover], [onerror]").count() == 0
    assert HOSTILE[1] in page.locator(".lane.segments bdi").all_inner_texts()
    assert HOSTILE[1] in page.locator(".outlines title").all_text_contents()
    tall, wide = (
        page.locator(".clip", has_text=name).locator(".frame:has(rect)").first for name in ("tall.mp4", "pan.mov")
    )
    assert tall.evaluate(BOX_ON_ITS_FRAME) == pytest.approx([0.25, 0.25, 1, 0.75], abs=0.01)
    assert wide.evaluate(BOX_ON_ITS_FRAME) == pytest.approx([20 / 160, 30 / 96, 50 / 160, 60 / 96], abs=0.01)
    assert page.locator("#scores .histogram").first.is_visible()
    assert page.locator("#dropped h3 code").all_inner_texts() == ["seconds > 0.3"]
    assert page.locator(".leak .glimpse:has(img)").count() == 3


def test_the_policy_would_stop_a_script_that_got_in(browser, report, tmp_path):
    spoiled = tmp_path / "spoiled.html"
    spoiled.write_text(report.read_text("utf-8").replace("<main>", f"<main>{HOSTILE[0]}"), "utf-8")
    page, messages = browser.new_page(), []
    page.on("console", lambda message: messages.append(message.text))
    page.goto(spoiled.as_uri())
    assert page.title() != "run"
    assert any("Content Security Policy" in message for message in messages)


@pytest.fixture(scope="module")
def bucketed(tmp_path_factory):
    """Has buckets, thresholds, and clips that three rules have dropped."""
    folder = write_sources(tmp_path_factory.mktemp("bucketed"))
    (folder / "wide.mp4").rename(folder / "<i>.mp4")
    names = itertools.cycle(sorted(path.name for path in folder.glob("*.mp4")))
    rows = [{"id": k, "video_path": next(names), "end": (k % 9 + 2) / 10, "likes": 1.1**k} for k in range(130)]
    settings = {"size_buckets": "96x160,128x128,160x96,64x256", "frame_counts": "3,5,9", "crop_bars": True}
    rules = {"number_columns": "likes", "keep": "likes > 2 and source_frame_rate > 20"}
    build(write_manifest(folder / "train.csv", rows), folder / "out", **settings, **rules)
    run("report", folder / "out", check=True)
    return folder / "out/_meta/report.html"


@pytest.mark.parametrize("width", [1280, 360])
def test_buckets_thresholds_and_dropped_clips_are_drawn_and_fit(browser, bucketed, width):
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.goto(bucketed.as_uri(), wait_until="networkidle")
    for section in ("buckets", "scores", "dropped"):
        page.locator(f"#{section}").screenshot(path=bucketed.with_name(f"{section}-{width}.png"))

    assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
    assert (page.evaluate("document.documentElement.scrollWidth"), page.locator("#dropped i").count()) == (width, 0)
    assert [card.locator("img").count() for card in page.locator(".bucket").all()] == [6, 6, 0, 0]
    assert [card.locator("img").count() for card in page.locator("#dropped .card").all()] == [12] * 3
    assert "(log scale)" in page.locator(".axis").inner_text()
    chart, line = (page.locator(each).bounding_box() for each in (".histogram", ".threshold"))
    assert (line["x"] - chart["x"]) / chart["width"] == pytest.approx(math.log(2) / math.log(1.1**129), abs=0.02)
    counts = page.locator(".histogram text").all()
    assert sum(int(each.text_content()) for each in counts) == 130
    assert all(each.bounding_box()["y"] >= chart["y"] for each in counts)
