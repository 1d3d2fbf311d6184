"""The PyTorch inputs that `training.py` times."""

import os
import random
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, RandomSampler

CORES = len(os.sched_getaffinity(0))
FRAMES, CROP, SCALE = 16, 224, (0.3, 1)
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
LIST_SAMPLINGS = {"16 frames in a row": (16, 1), "16 frames, 4 apart": (16, 4), "8 segments": (8, None)}
"""Each one's frames and stride."""
PAIR_FRAMES, PAIR_STEP, PAIR_HOP, PAIRS_A_VIDEO = 6, 2, 6, 49


def _shuffled(dataset: Any, count: int, batch_size: int) -> dict[str, Any]:
    sampler = RandomSampler(dataset, num_samples=count, generator=torch.Generator().manual_seed(0))
    return {"batch_size": batch_size, "sampler": sampler, "num_workers": CORES, "persistent_workers": True}


def our_recipe(output: str, clips: int, as_floats: bool) -> Any:
    from clipshard.readers.pytorch import ClipDataset, loader

    recipe = {"num_frames": FRAMES, "crop": CROP, "scale": SCALE, "flip": True, "augment": True}
    dataset = ClipDataset(
        output, "train", keys=["frames", "label"], normalize="imagenet" if as_floats else None, **recipe
    )
    return loader(dataset, **_shuffled(dataset, clips, 8))


class TorchcodecClips(Dataset):
    def __init__(self, videos: list[str], as_floats: bool) -> None:
        from torchcodec.decoders import VideoDecoder
        from torchvision.transforms import v2

        steps = [v2.RandomResizedCrop(CROP, SCALE, antialias=True), v2.RandomHorizontalFlip()]
        floats = [v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, DEVIATION, inplace=True)]
        self.videos, self.transform, self.open = videos, v2.Compose(steps + floats * as_floats), VideoDecoder

    def __len__(self) -> int:
        return len(self.videos)

    def __getitem__(self, index: int) -> dict[str, Any]:
        decoder = self.open(self.videos[index], num_ffmpeg_threads=1, seek_mode="approximate")
        first = random.randint(0, len(decoder) - FRAMES)
        return {"frames": self.transform(decoder[first : first + FRAMES]), "label": index % 10}


def torchcodec_recipe(videos: list[str], clips: int, as_floats: bool) -> Any:
    return DataLoader(dataset := TorchcodecClips(videos, as_floats), **_shuffled(dataset, clips, 8))


def our_list(manifest: str, clips: int, sampling: str) -> Any:
    from clipshard.readers.pytorch import ClipDataset, loader

    count, stride = LIST_SAMPLINGS[sampling]
    timing = {"stride": stride} if stride else {"sampling": "segments"}
    recipe = {"crop": CROP, "scale": SCALE, "flip": True, "augment": True, "normalize": "imagenet"}
    dataset = ClipDataset.from_list(
        manifest, {"fps": "native"}, keys=["frames", "label"], num_frames=count, **timing, **recipe
    )
    return loader(dataset, **_shuffled(dataset, clips, 4))


class SourceClips(TorchcodecClips):
    """Each rival decodes on one thread, by the frame count that the file states. `scaled` is a size to decode to."""

    def __init__(self, videos: list[str], sampling: str, rival: str, scaled: list[int] | None) -> None:
        super().__init__(videos, as_floats=True)
        self.sampling, self.read, self.scaled = LIST_SAMPLINGS[sampling], getattr(self, rival), scaled

    def __getitem__(self, index: int) -> dict[str, Any]:
        return {"frames": self.transform(self.read(self.videos[index])), "label": index % 10}

    def numbers(self, total: int) -> list[int]:
        count, stride = self.sampling
        if not stride:
            return [random.randrange(part * total // count, (part + 1) * total // count) for part in range(count)]
        first = random.randint(0, total - 1 - (count - 1) * stride)
        return list(range(first, first + count * stride, stride))

    def torchcodec(self, video: str) -> torch.Tensor:
        from torchcodec.transforms import Resize

        scaling = {"transforms": [Resize(self.scaled)]} if self.scaled else {}
        decoder = self.open(video, num_ffmpeg_threads=1, seek_mode="approximate", **scaling)
        return decoder.get_frames_at(self.numbers(len(decoder))).data

    def decord(self, video: str) -> torch.Tensor:
        from decord import VideoReader

        height, width = self.scaled or (-1, -1)
        reader = VideoReader(video, num_threads=1, height=height, width=width)
        return torch.from_numpy(reader.get_batch(self.numbers(len(reader))).asnumpy()).permute(0, 3, 1, 2)


def rival_list(videos: list[str], clips: int, sampling: str, rival: str, scaled: list[int] | None) -> Any:
    return DataLoader(dataset := SourceClips(videos, sampling, rival, scaled), **_shuffled(dataset, clips, 4))


def our_features(output: str, clips: int) -> Any:
    from clipshard.readers.pytorch import ClipDataset, loader

    return loader(dataset := ClipDataset(output, "train", keys=["feature", "label"]), **_shuffled(dataset, clips, 64))


class Arrays(Dataset):
    def __init__(self, folder: Path) -> None:
        self.paths = sorted(map(str, folder.iterdir()))

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> dict[str, Any]:
        return {"feature": torch.from_numpy(np.load(self.paths[index])), "label": index % 10}


def numpy_features(output: str, clips: int) -> Any:
    return DataLoader(dataset := Arrays(Path(output).with_suffix(".arrays")), **_shuffled(dataset, clips, 64))


def _pair_loading(dataset: Any, samples: int, shuffle: bool) -> dict[str, Any]:
    return _shuffled(dataset, samples, 4) | ({} if shuffle else {"sampler": None})


def our_pairs(videos: list[str], samples: int, shuffle: bool) -> Any:
    from clipshard.readers.pytorch import FramePairDataset, loader

    return loader(dataset := FramePairDataset(videos), **_pair_loading(dataset, samples, shuffle))


class Pairs(Dataset):
    """It keeps each video's decoder open, and is told how many frames there are."""

    def __init__(self, videos: list[str], rival: str) -> None:
        self.videos, self.read, self.open = videos, getattr(self, rival.lower()), {}

    def __len__(self) -> int:
        return PAIRS_A_VIDEO * len(self.videos)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, torch.Tensor]:
        video, first = self.videos[index // PAIRS_A_VIDEO], index % PAIRS_A_VIDEO * PAIR_HOP
        frames = self.read(video, list(range(first, first + PAIR_FRAMES * PAIR_STEP, PAIR_STEP)))
        frames = frames.contiguous().float().div_(255)
        return frames[: PAIR_FRAMES // 2], frames[PAIR_FRAMES // 2 :]

    def torchcodec(self, video: str, numbers: list[int]) -> torch.Tensor:
        from torchcodec.decoders import VideoDecoder

        if video not in self.open:
            self.open[video] = VideoDecoder(video, num_ffmpeg_threads=1)
        return self.open[video].get_frames_at(numbers).data

    def decord(self, video: str, numbers: list[int]) -> torch.Tensor:
        from decord import VideoReader

        if video not in self.open:
            self.open[video] = VideoReader(video, num_threads=1)
        return torch.from_numpy(self.open[video].get_batch(numbers).asnumpy()).permute(0, 3, 1, 2)

    def opencv(self, video: str, numbers: list[int]) -> torch.Tensor:
        import cv2

        if video not in self.open:
            cv2.setNumThreads(1)
            self.open[video] = cv2.VideoCapture(video, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
        capture, images = self.open[video], []
        capture.set(cv2.CAP_PROP_POS_FRAMES, numbers[0])
        for number in range(numbers[0], numbers[-1] + 1):
            capture.grab()
            if number in numbers:
                images.append(cv2.cvtColor(capture.retrieve()[1], cv2.COLOR_BGR2RGB))
        return torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2)


def rival_pairs(videos: list[str], samples: int, shuffle: bool, rival: str) -> Any:
    return DataLoader(dataset := Pairs(videos, rival), **_pair_loading(dataset, samples, shuffle))
