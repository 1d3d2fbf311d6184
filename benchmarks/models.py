"""Times builds with a model against a script that decodes the same clips and runs transformers in float32.

Both run in this process, with the model loaded already, and with all cores.
"""

import shutil
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from footage import Footage
from race import OURS, Result, race

IMAGE_MODEL, SOUND_MODEL = "facebook/dinov2-small", "openai/whisper-tiny"
IMAGE_CLIPS, SOUND_CLIPS, SECONDS = 16, 40, 10


def _timed(work: Callable[[list[Path]], object], videos: list[Path]) -> float:
    began = time.perf_counter()
    work(videos)
    return time.perf_counter() - began


def _ours(videos: list[Path], folder: Path, **settings: object) -> None:
    from clipshard.pipeline import build

    shutil.rmtree(folder / "out", ignore_errors=True)
    (folder / "train.csv").write_text("video_path\n" + "".join(f"{video}\n" for video in videos))
    build(folder / "train.csv", folder / "out", max_failure_rate=0, **settings)


def _their_images(folder: Path) -> Callable[[list[Path]], None]:
    import torch
    import transformers
    from torchcodec.decoders import VideoDecoder

    model = transformers.AutoModel.from_pretrained(IMAGE_MODEL, dtype=torch.float32)
    processor = transformers.AutoImageProcessor.from_pretrained(IMAGE_MODEL)

    @torch.inference_mode()
    def embed(videos: list[Path]) -> None:
        for video in videos:
            frames = VideoDecoder(video).get_frames_played_at([second + 0.5 for second in range(SECONDS)]).data
            np.save(folder / video.stem, model(**processor(images=frames, return_tensors="pt")).pooler_output)

    return embed


def _their_sounds(folder: Path) -> Callable[[list[Path]], None]:
    import torch
    import transformers
    from torchcodec.decoders import AudioDecoder

    encoder = transformers.AutoModel.from_pretrained(SOUND_MODEL, dtype=torch.float32).get_encoder()
    extractor = transformers.AutoFeatureExtractor.from_pretrained(SOUND_MODEL)

    @torch.inference_mode()
    def embed(videos: list[Path]) -> None:
        for video in videos:
            (sound,) = AudioDecoder(video, sample_rate=16000, num_channels=1).get_all_samples().data.numpy()
            states = encoder(**extractor(sound, sampling_rate=16000, return_tensors="pt")).last_hidden_state[0]
            np.save(folder / video.stem, states[: 50 * SECONDS].reshape(SECONDS, 50, -1).mean(1))

    return embed


def results(footage: Footage, folder: Path, rounds: int) -> Iterator[Result]:
    from clipshard.features.models.precision import has_bfloat16

    images = partial(_ours, folder=folder, config="clip_features", features=f"image_embedding:{IMAGE_MODEL}")
    sounds = partial(_ours, folder=folder, frame_format="none", features=f"audio_embedding:{SOUND_MODEL}")
    for work, count, ours, theirs in (
        ("image embeddings", IMAGE_CLIPS, images, _their_images(folder)),
        ("sound embeddings", SOUND_CLIPS, partial(sounds, sample_rate=16000), _their_sounds(folder)),
    ):
        contenders = {OURS: ours, "transformers in float32": theirs}
        for contender in contenders.values():
            contender(footage.small(1))
        turns = {name: partial(_timed, contender, footage.small(count)) for name, contender in contenders.items()}
        yield race(f"{work} of {count} clips, {'with' if has_bfloat16('cpu') else 'without'} bfloat16", turns, rounds)
