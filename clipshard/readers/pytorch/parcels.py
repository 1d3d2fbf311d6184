"""Sends a batch from a loader's worker: its large tensors by their slots of a BatchMemory, and all else by value."""

import io
import math
import pickle
from multiprocessing.reduction import ForkingPickler
from typing import Any, NamedTuple

import numpy as np
import torch

from clipshard.readers.batch_memory import LEAST_BYTES, BatchMemory, Buffer, Ticket

_ALIGNMENT = 64


class Parcel:
    """It is unpickled as the batch itself. It is packed at once, since the thread that pickles it would lose errors."""

    def __init__(self, batch: Any, memory: BatchMemory) -> None:
        packer = _Packer(file := io.BytesIO())
        packer.dump(batch)
        self._contents = memory.name, file.getvalue(), *_packed(packer.tensors, memory)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpacked, self._contents


def is_plain(value: object) -> bool:
    """Tell whether a value is a tensor that its type, shape, strides and bytes describe in full."""
    if type(value) is not torch.Tensor or not value.is_cpu or value.layout != torch.strided or value.is_nested:
        return False
    return not (value.requires_grad or value.is_quantized or value.is_conj() or value.is_neg() or vars(value))


class _Place(NamedTuple):
    """Where a tensor lies among a parcel's buffers."""

    buffer: int
    start: int
    dtype: torch.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def tensor(self, buffer: Buffer) -> torch.Tensor:
        if not (length := math.prod(self.shape) * self.dtype.itemsize):
            return torch.empty(self.shape, dtype=self.dtype, device="cpu")
        own = torch.from_numpy(buffer[self.start : self.start + length])
        return own.view(self.dtype).as_strided(self.shape, self.strides)


class _Packer(ForkingPickler):
    """Pickles a batch with a number in the place of each tensor."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.tensors: list[torch.Tensor] = []
        self._numbers: dict[int, int] = {}

    def persistent_id(self, value: Any) -> int | None:
        if not is_plain(value):
            return None
        if (number := self._numbers.setdefault(id(value), len(self.tensors))) == len(self.tensors):
            self.tensors.append(value)
        return number


def _packed(tensors: list[torch.Tensor], memory: BatchMemory) -> tuple[list[Ticket | bytearray], list[_Place]]:
    """A tensor that has a slot keeps it. The other large ones are copied to one more, which is the first buffer."""
    buffers: list[Ticket | bytearray] = [bytearray()]
    places, length = [], 0
    for tensor in tensors:
        is_contiguous = tensor.is_contiguous()
        strides = (tensor if is_contiguous else torch.empty_like(tensor, device="meta")).stride()
        place = _Place(len(buffers), 0, tensor.dtype, tuple(tensor.shape), strides)
        if is_contiguous and (ticket := memory.hand_over(tensor.data_ptr(), tensor.nbytes)):
            buffers.append(ticket)
        elif tensor.nbytes < LEAST_BYTES:
            buffers.append(data := bytearray(tensor.nbytes))
            place.tensor(np.frombuffer(data, np.uint8)).copy_(tensor)
        else:
            place = place._replace(buffer=0, start=length)
            length += tensor.nbytes + -tensor.nbytes % _ALIGNMENT
        places.append(place)
    if (shared := memory.claim(length)) is None:
        buffers[0] = data = bytearray(length)
        shared = np.frombuffer(data, np.uint8)
    for tensor, place in zip(tensors, places, strict=True):
        if place.buffer == 0:
            place.tensor(shared).copy_(tensor)
    buffers[0] = memory.hand_over(shared.ctypes.data, length) or buffers[0]
    return buffers, places


def _unpacked(name: str, pickled: bytes, sent: list[Ticket | bytearray], places: list[_Place]) -> Any:
    memory = BatchMemory.by_name[name]
    buffers = [memory.take_over(each) if isinstance(each, Ticket) else np.frombuffer(each, np.uint8) for each in sent]
    return _Unpacker(pickled, [place.tensor(buffers[place.buffer]) for place in places]).load()


class _Unpacker(pickle.Unpickler):
    def __init__(self, pickled: bytes, tensors: list[torch.Tensor]) -> None:
        super().__init__(io.BytesIO(pickled))
        self._tensors = tensors

    def persistent_load(self, number: int) -> torch.Tensor:
        return self._tensors[number]
