"""Video-language models get the true times of our frames."""

import json
import re

import pytest
import transformers
from tokenizers import Tokenizer, models

from clipshard.readers.pytorch import ClipDataset, loader
from support.datasets import run
from support.manual import ROOT, run_guide
from support.videos import make_video, number_of

SMOL = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
MARKS = {"video_token": "<|video_pad|>", "vision_start_token": "<|vision_start|>", "vision_end_token": "<|vision_end|>"}


@pytest.fixture(scope="module")
def batch_of(tmp_path_factory):
    """One video has frames at 0, 2, 6 and 16 s alone, and the other ten a second, of which its row skips 5 s."""
    folder = tmp_path_factory.mktemp("chat")
    make_video(folder / "uneven.mkv", 17, fps=1, keep=lambda number: number in (0, 2, 6, 16))
    make_video(folder / "even.mp4", 85, fps=10)
    said = [{"role": "user", "content": "<video>When?"}, {"role": "assistant", "content": "Late."}]
    rows = [
        {"videos": [name], "messages": said, "start": start} for name, start in (("uneven.mkv", 0), ("even.mp4", 5))
    ]
    (folder / "train.json").write_text(json.dumps(rows))

    def read(**arguments):
        config = ["chat", {"fps": "native", "short_side": "native"}]
        dataset = ClipDataset.from_list(folder / "train.json", config, each="conversation", num_frames=4, **arguments)
        return next(iter(loader(dataset, 2)))

    return read


def processed(processor, text, batch):
    videos = [[frames] for frames in batch["frames"]]
    return processor(text=text, videos=videos, video_metadata=batch["video_metadata"], do_sample_frames=False)


def without_weights(processor, video_processor):
    """Its tokenizer has a token for each character."""
    letters = {chr(code): code for code in range(128)}
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer(models.BPE(letters, [])),
        extra_special_tokens=MARKS | {"image_token": "<|image_pad|>"},
    )
    return processor(transformers.Qwen2VLImageProcessor(), tokenizer, video_processor())


def test_smolvlm2_writes_the_true_times_into_its_prompt(batch_of):
    batch, processor = batch_of(sampling="segments"), transformers.AutoProcessor.from_pretrained(SMOL)
    assert [list(map(number_of, frames.numpy())) for frames in batch["frames"]] == [[0, 2, 6, 16], [150, 350, 550, 750]]
    prompts = processor.batch_decode(
        processed(processor, processor.apply_chat_template(batch["conversation"]), batch).input_ids
    )
    assert [re.findall(r"Frame from (\d\d:\d\d)", prompt) for prompt in prompts] == [
        ["00:00", "00:02", "00:06", "00:16"],
        ["00:10", "00:30", "00:50", "01:10"],
    ]
    assert "from a 0:01:20 [H:MM:SS] video" in prompts[1]


def test_qwen3_marks_each_pair_of_frames_with_its_mean_time(batch_of):
    processor = without_weights(transformers.Qwen3VLProcessor, transformers.Qwen3VLVideoProcessor)
    found = processed(processor, 2 * ["<|vision_start|><|video_pad|><|vision_end|>"], batch_of(sampling="segments"))
    prompts = ["".join(processor.tokenizer.convert_ids_to_tokens(each)) for each in found.input_ids]
    assert [re.findall(r"<([\d.]+) seconds>", prompt) for prompt in prompts] == [["1.0", "11.0"], ["20.0", "60.0"]]


@pytest.mark.parametrize(
    ("arguments", "seconds"), [({"sampling": "segments"}, 40), ({"stride": 5}, 1), ({"fps": 4}, 0.5)]
)
def test_qwen2_5_gets_the_time_from_one_pair_of_frames_to_the_next(batch_of, arguments, seconds):
    processor = without_weights(transformers.Qwen2_5_VLProcessor, transformers.Qwen2VLVideoProcessor)
    found = processed(processor, 2 * ["<|video_pad|>"], batch_of(**arguments))
    assert found["second_per_grid_ts"][1] == pytest.approx(seconds)


def test_the_guides_training_step_lowers_the_loss_of_the_answers(tmp_path, monkeypatch, capsys):
    run("demo", cwd=tmp_path, check=True)
    monkeypatch.chdir(tmp_path)
    session = run_guide(ROOT / "docs/guides/video-language-model.md", tmp_path, capsys)
    answers = [session["processor"].decode(row[row >= 0]).strip() for row in session["labels"]]
    assert answers == ["It bounces.<end_of_utterance>", "Orange.<end_of_utterance>"]
