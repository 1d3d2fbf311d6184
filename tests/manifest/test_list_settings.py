"""The settings and presets for lists that lack the tidy shape."""

import pytest

from clipshard.errors import UsageError
from clipshard.records import keys
from clipshard.settings import plain
from clipshard.settings.config import resolve
from clipshard.settings.field import specs
from clipshard.settings.manifest import ManifestSettings

SPLITS = "video_path,split,cc\na.mp4,train,0\nb.mp4,val,1\nc.mp4,train,1\nd.mp4,test,1\n"


@pytest.mark.parametrize(
    ("preset", "content", "path", "labels"),
    [
        (
            "kinetics",
            "label,youtube_id,time_start,time_end,split\npassing ball (in game),-ab_c,7,17,val\n",
            "passing ball (in game)/-ab_c_000007_000017.mp4",
            ("passing ball (in game)",),
        ),
        ("kinetics", "youtube_id,time_start,time_end\n--x,7.0,1.7E+01\n", "--x_000007_000017.mp4", ()),
        ("ucf101", "Row/v_Row_g08_c01.avi 76\r\n", "Row/v_Row_g08_c01.avi", ("Row",)),
        ("ucf101", "Row/v_Row_g01_c01.avi\r\n", "Row/v_Row_g01_c01.avi", ("Row",)),
        (
            "audioset",
            "# Made\n# num_ytids=1, num_segs=1\n# YTID, start_seconds, end_seconds, positive_labels\n"
            '--a, 30.000, 40.000, "/m/01,/t/02"\n',
            "--a.mp4",
            ("/m/01", "/t/02"),
        ),
        ("vggsound", '-a_000030.mp4,"man speaking, softly"\r\n', "-a_000030.mp4", ("man speaking, softly",)),
    ],
)
def test_a_preset_reads_its_dataset_as_published(read, preset, content, path, labels):
    manifest = read(content, preset)
    (row,) = manifest.rows
    assert (row.location, row.labels, row.start_us, row.end_us, row.problem) == (path, labels, 0, None, None)
    assert manifest.warnings == ()


def test_a_later_layer_can_give_a_preset_whole_videos(read):
    content = "youtube_id,time_start,time_end\nx,7,17\n"
    (row,) = read(content, ["kinetics", "clip"], trimmed=False, path_template="{youtube_id}").rows
    assert (row.video_path, row.start_us, row.end_us) == ("x", 7_000_000, 17_000_000)


def test_settings_say_which_column_is_which(read):
    parts = {"id": "key", "path": "file", "start": "from", "end": "to", "label": "class", "caption": "words"}
    settings = {f"{part}_column": name for part, name in parts.items()}
    (row,) = read("Key;File;From;To;Class;Words;Cam\nk;a.mp4;1;2;x;hi;7\n", context_columns="cam", **settings).rows
    assert (row.id, row.video_path, row.start_us, row.end_us) == ("k", "a.mp4", 1_000_000, 2_000_000)
    assert (row.labels, row.caption, row.context) == (("x",), "hi", (("cam", "7"),))


@pytest.mark.parametrize(
    ("content", "label"),
    [
        ("a.mp4 3\n", "3"),
        ("a.mp4   3 \n", "3"),
        ("a.mp4\tx, y\n", "x, y"),
        ("a.mp4;x, y\n", "x, y"),
        ("a.mp4,x y\n", "x y"),
        ("a.mp4, x\n", "x"),
        ("a.mp4 1,2\n", "1,2"),
        ("Our clips\na.mp4;x\n", "x"),
        ("filename,label\na.mp4,x\n", "x"),
    ],
)
def test_the_delimiter_of_a_list_with_no_header_is_detected(read, content, label):
    (row,) = read(content, column_names="video_path,label").rows
    assert (row.video_path, row.labels) == ("a.mp4", (label,))


def test_a_header_that_contradicts_column_names_is_refused(read):
    with pytest.raises(UsageError, match=r"line 1: .*another order"):
        read("label,video_path\nx,a.mp4\n", column_names="video_path,label")


def test_a_first_row_with_no_extension_is_not_taken_for_a_title(read):
    rows = read("a,x\nb.mp4,y\n", column_names="video_path,label").rows
    assert [row.video_path for row in rows] == ["a", "b.mp4"]


def test_labels_can_run_to_the_end_of_the_line(read):
    rows = read("a.mp4 0 3\na.mp4 2\na.mp4 0 2 4 2\n", column_names="video_path,label", label_separator="space").rows
    assert [row.labels for row in rows] == [("0", "3"), ("2",), ("0", "2", "4")]


def test_a_space_in_a_path_fails_its_row_in_a_list_split_by_spaces(read):
    rows = read('my a.mp4 1\n"my b.mp4" 2\n', column_names="video_path,label").rows
    assert "holds a space" in rows[0].problem
    assert (rows[1].video_path, rows[1].labels) == ("my b.mp4", ("2",))


def test_clip_seconds_ends_the_rows_that_give_no_end(read):
    content = "video_path,start,end\na.mp4,30,\nb.mp4,30,31\n"

    def spans(**more):
        return [(row.start_us, row.end_us) for row in read(content, clip_seconds="2.5", **more).rows]

    assert spans() == [(30_000_000, 32_500_000), (30_000_000, 31_000_000)]
    assert spans(trimmed=True) == [(0, 2_500_000), (0, 2_500_000)]


def test_the_label_can_be_the_nearest_folder(read):
    rows = read("video_path\nx\\cats\\a.mp4\n./b.mp4\ngs://bucket/c.mp4\n", label_from_folder=True).rows
    assert rows[0].labels == ("cats",)
    assert all("no folder" in row.problem for row in rows[1:])


def test_a_template_fails_the_rows_that_do_not_fit_it(read):
    rows = read("My Id,t\na,3\n,3\nb,3.5\nc,x\n", path_template="{my id}_{t:03d}_{t:.1f}").rows
    assert rows[0].video_path == "a_003_3.0"
    causes = ["my id is empty", "'3.5' is not a whole number", "'x' is not a number"]
    assert all(cause in row.problem for cause, row in zip(causes, rows[1:], strict=True))


def test_a_filter_keeps_row_numbers_and_names_the_split(read):
    manifest = read(SPLITS, name="all.csv", row_filter="split=train")
    assert [(row.number, row.position) for row in manifest.rows] == [(0, 0), (2, 1)]
    assert manifest.split == "train"
    assert read(SPLITS, row_filter="split=train", split="mine").split == "mine"


def test_conditions_on_one_column_are_alternatives_and_others_must_all_hold(read):
    manifest = read(SPLITS, row_filter="split=train,split=val,cc=1", split="both")
    assert [row.video_path for row in manifest.rows] == ["b.mp4", "c.mp4"]


def test_a_split_has_its_files_name_without_the_extension(read):
    assert read("video_path\na.mp4\n", name="all.v2.csv").split == "all.v2"


def test_a_filter_hides_neither_ragged_rows_nor_near_misses(read):
    manifest = read(SPLITS + "e,f.mp4,train,1\ng.mp4,Train,1\n", row_filter="split=train")
    assert "line 6" in manifest.rows[-1].problem
    assert "'Train'" in manifest.warnings[0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"label_column": "label"}, "no column 'label'.*--label_column"),
        ({"context_columns": ["camera"]}, "no column 'camera'"),
        ({"row_filter": "split=dev"}, "'split' holds 'test', 'train', 'val'"),
        ({"row_filter": "split!=val"}, "COLUMN=VALUE"),
        ({"path_template": "{split.__class__}"}, "no column 'split.__class__'"),
        ({"path_template": "{cc:999999999d}"}, "path_template must"),
        ({"path_template": "{cc"}, "path_template must"),
        ({"path_template": "{cc}", "path_column": "cc"}, "not both"),
        ({"label_from_folder": True, "label_column": "cc"}, "not both"),
        ({"delimiter": "::"}, "one punctuation mark"),
        ({"name": "list[1].csv", "row_filter": "cc=0"}, "Pass --split"),
    ],
)
def test_a_setting_that_does_not_fit_is_refused(read, settings, message):
    with pytest.raises(UsageError, match=message):
        read(SPLITS, **settings)


def test_settings_survive_being_written_out_and_read_again():
    settings = resolve("ucf101", {"row_filter": "a=x, y,b=", "label_separator": "tab", "clip_seconds": "0.1"})
    assert settings.row_filter == ("a=x, y", "b=")
    again = resolve({name: plain(getattr(settings, name)) for name in specs(ManifestSettings)})
    assert {again} == {settings}


@pytest.mark.parametrize("key", sorted(keys.ALL))
def test_no_context_column_can_take_a_key_of_the_record(key):
    with pytest.raises(UsageError, match="record's own keys"):
        resolve(None, {"context_columns": key, "span_columns": "spans", "box_columns": "boxes"})


@pytest.mark.parametrize(
    ("content", "settings", "seconds"),
    [
        ("video_path,start,end\na.mp4,0:30,40\n", {}, (30, 40)),
        ("video_path,Start Time,End Time\na.mp4,30,40\n", {}, (30, 40)),
        ("video_path,start,end\na.mp4,750,1000\n", {"time_rate": 25}, (30, 40)),
        ("a,30,singing,train\n", {"config": "vggsound_full"}, (30, 40)),
        ("video_path,start,end\na.mp4,n/a,40\n", {}, None),
        ("video_path\na.mp4\n", {"start_column": "from"}, None),
    ],
)
def test_a_trimmed_row_is_the_whole_file_and_knows_its_times_in_the_upload(read, content, settings, seconds):
    (row,) = read(content, trimmed=True, **settings).rows
    assert (row.start_us, row.end_us, row.problem) == (0, None, None)
    assert row.upload_times == (seconds and tuple(each * 1_000_000 for each in seconds))


def test_vggsounds_rows_last_ten_seconds_of_a_whole_upload(read):
    (row,) = read("a,30,singing,train\n", "vggsound_full", trimmed=False).rows
    assert (row.start_us, row.end_us) == (30_000_000, 40_000_000)


@pytest.mark.parametrize("setting", ["context_columns", "number_columns"])
@pytest.mark.parametrize("name", sorted(keys.READER_KEYS - {"video_path"}))
def test_a_column_that_readers_would_hide_is_refused_with_a_name_that_works(read, setting, name):
    content, unused = f"video_path,{name}\na.mp4,7\n", {f"{part}_column": "none" for part in ("id", "label", "caption")}
    with pytest.raises(UsageError, match=f"Write {name}_ in --{setting}"):
        read(content, **unused, **{setting: name})
    (row,) = read(content, **unused, **{setting: f"{name}_"}).rows
    assert (*row.context, *row.numbers) in [((f"{name}_", "7"),), ((f"{name}_", 7.0),)]


def test_context_columns_that_readers_do_not_hide_are_stored(read):
    names = "id,label,caption,split,seconds,segments"
    (row,) = read(f"video_path,{names}\na.mp4,1,2,3,train,5,6\n", context_columns=names).rows
    assert [text for _, text in row.context] == ["1", "2", "3", "train", "5", "6"]
