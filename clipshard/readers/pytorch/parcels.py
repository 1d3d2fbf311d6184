"""Sends a batch from a loader's worker: its large tensors by their slots of a BatchMemory, and all else by value."""

import io
import pickle
from multiprocessing.reduction import ForkingPickler
from typing import Any

import numpy as np
import torch

from clipshard.readers.batch_memory import BatchMemory, Buffer, Ticket


class Parcel:
    """It is unpickled as the batch itself. It is packed at once, since the thread that pickles it would lose errors."""

    def __init__(self, batch: Any, memory: BatchMemory) -> None:
        packer = _Packer(file := io.BytesIO(), memory)
        packer.dump(batch)
        self._contents = memory.name, file.getvalue(), packer.tensors

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpacked, self._contents


def is_plain(value: object) -> bool:
    """Tell whether a value is a tensor that its type, shape, strides and bytes describe in full."""
    if type(value) is not torch.Tensor or not value.is_cpu or value.layout != torch.strided or value.is_nested:
        return False
    return not (value.requires_grad or value.is_quantized or value.is_conj() or value.is_neg() or vars(value))


def tensor_on(buffer: Buffer, dtype: torch.dtype, shape: tuple[int, ...], strides: tuple[int, ...]) -> torch.Tensor:
    if not len(buffer):
        return torch.empty(shape, dtype=dtype, device="cpu")
    return torch.from_numpy(buffer).view(dtype).as_strided(shape, strides)


class _Packer(ForkingPickler):
    def __init__(self, file: io.BytesIO, memory: BatchMemory) -> None:
        super().__init__(file)
        self._memory = memory
        self._numbers: dict[int, tuple[int, torch.Tensor]] = {}
        self.tensors: list[tuple[Any, ...]] = []

    def persistent_id(self, value: Any) -> int | None:
        if not is_plain(value):
            return None
        if id(value) not in self._numbers:
            self._numbers[id(value)] = len(self.tensors), value
            self.tensors.append(self._packed(value))
        return self._numbers[id(value)][0]

    def _packed(self, tensor: torch.Tensor) -> tuple[Any, ...]:
        memory, length, is_contiguous = self._memory, tensor.nbytes, tensor.is_contiguous()
        strides = (tensor if is_contiguous else torch.empty_like(tensor, device="meta")).stride()
        form = tensor.dtype, tuple(tensor.shape), strides
        if is_contiguous and (ticket := memory.hand_over(tensor.data_ptr(), length)):
            return ticket, *form
        if (buffer := memory.claim(length)) is None:
            tensor_on(np.frombuffer(data := bytearray(length), np.uint8), *form).copy_(tensor)
            return data, *form
        tensor_on(buffer, *form).copy_(tensor)
        return memory.hand_over(buffer.ctypes.data, length), *form


def _unpacked(name: str, pickled: bytes, packed: list[tuple[Any, ...]]) -> Any:
    memory = BatchMemory.by_name[name]
    tensors = [
        tensor_on(memory.take_over(data) if isinstance(data, Ticket) else np.frombuffer(data, np.uint8), *form)
        for data, *form in packed
    ]
    return _Unpacker(pickled, tensors).load()


class _Unpacker(pickle.Unpickler):
    def __init__(self, pickled: bytes, tensors: list[torch.Tensor]) -> None:
        super().__init__(io.BytesIO(pickled))
        self._tensors = tensors

    def persistent_load(self, number: int) -> torch.Tensor:
        return self._tensors[number]
