"""Trains a tiny PyTorch model to tell the demo's motions apart. Run `clipshard demo` first.

It follows the standard recipe of action recognition: a frame from each part of the clip, a random resized crop and
a flip for training, and the mean over several views for testing.
"""

import torch
from torch import nn
from torch.utils.data import WeightedRandomSampler

from clipshard.readers.pytorch import ClipDataset, loader

torch.manual_seed(0)
shared = {"keys": ["frames", "label"], "num_frames": 8, "sampling": "segments", "crop": 32, "normalize": "imagenet"}
train = ClipDataset("clipshard-demo/out", "train", augment=True, scale=(0.6, 1), flip=True, **shared)
# With a dataset of your own, name its test split here.
test = ClipDataset("clipshard-demo/out", "train", views=(2, 3), scale=1, **shared)
batches = loader(train, batch_size=8, sampler=WeightedRandomSampler(train.balanced_weights, 32))

model = nn.Sequential(
    nn.Conv3d(3, 16, 3, stride=(1, 2, 2)),
    nn.ReLU(),
    nn.AdaptiveMaxPool3d((1, 2, 2)),
    nn.Flatten(),
    nn.Linear(16 * 2 * 2, train.num_classes),
)
optimizer = torch.optim.Adam(model.parameters(), 0.01)
for epoch in range(15):
    total = 0.0
    for batch in batches:
        loss = nn.functional.cross_entropy(model(batch["frames"].permute(0, 4, 1, 2, 3)), batch["label"])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
    print(f"epoch {epoch}: loss {total / len(batches):.3f}")

with torch.no_grad():
    right = sum(
        model(item["frames"].permute(0, 4, 1, 2, 3)).softmax(1).mean(0).argmax() == item["label"] for item in test
    )
print(f"{right} of {len(test)} clips are classed rightly")
