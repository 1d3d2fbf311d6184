"""Embeds a frame a second of the demo's videos, and trains a small model on those rows. Run `clipshard demo` first.

It needs the extra `models`. To use another model than DINOv2, pass its name or its folder.
"""

import sys

import torch
from torch import nn

from clipshard.pipeline import build
from clipshard.readers.pytorch import ClipDataset, loader

ROWS = 10


class Classifier(nn.Module):
    def __init__(self, width: int, num_classes: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 64))
        self.places = nn.Parameter(torch.randn(ROWS, 64) * 0.02)
        self.mix = nn.TransformerEncoderLayer(64, nhead=4, dim_feedforward=128, dropout=0, batch_first=True)
        self.classify = nn.Linear(64, num_classes)

    def forward(self, rows: torch.Tensor, length: torch.Tensor) -> torch.Tensor:
        is_padding = torch.arange(ROWS) >= length[:, None]
        mixed = self.mix(self.project(rows) + self.places, src_key_padding_mask=is_padding)
        return self.classify(mixed.masked_fill(is_padding[..., None], 0).sum(1) / length[:, None])


encoder = sys.argv[1] if len(sys.argv) > 1 else "facebook/dinov2-small"
build("clipshard-demo/train.csv", "embeddings", config="clip_features", features=f"image_embedding:{encoder}")

# The demo's clips are shorter than ten seconds, so the last rows are zeros, and `length` counts the others.
clips = ClipDataset("embeddings", "train", keys=["image_embedding", "length", "label"], num_frames=ROWS, pad="zeros")
torch.manual_seed(0)
batches = loader(clips, batch_size=8, shuffle=True)
model = Classifier(clips[0]["image_embedding"].shape[1], clips.num_classes)
optimizer = torch.optim.Adam(model.parameters())
for epoch in range(40):
    total = 0.0
    for batch in batches:
        loss = nn.functional.cross_entropy(model(batch["image_embedding"], batch["length"]), batch["label"])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
    print(f"epoch {epoch}: loss {total / len(batches):.3f}")
