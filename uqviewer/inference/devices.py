"""Choosing the processor, the number format, and how much to compute at once."""

import os
from typing import NamedTuple

import torch

from uqviewer.errors import UQViewerError

# On a CPU, small batches stay in cache; a GPU wants large ones.
CPU_BATCH_PIXELS, GPU_BATCH_PIXELS = 2**18, 2**23
# Above what the widest network and the statistics hold at once.
GPU_BYTES_PER_PIXEL = 1024
GPU_SLAB_SLICES = 8
# No slice is smaller, so halving the batch further would save nothing.
FEWEST_PIXELS = 2**12


class Batching(NamedTuple):
    #: How many pixels, over all slices and passes, to compute at once.
    pixels: int
    #: Whether to stack whole slices into batches that all have one shape, as a GPU wants. cuDNN
    #: makes a plan for each shape, which takes longer than computing the empty parts of a slice.
    uniform: bool
    #: If given, how many passes of single slices to compute at once, whatever their size.
    size: int | None = None

    @classmethod
    def on(cls, device: torch.device, size: int | None = None) -> "Batching":
        if device.type == "cpu":
            return cls(CPU_BATCH_PIXELS, False, size)
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        room = (torch.cuda.mem_get_info(device)[0] + cached) // GPU_BYTES_PER_PIXEL
        # A power of two, so that a little more or less free memory leaves the shapes as they are.
        return cls(min(GPU_BATCH_PIXELS, 2 ** (max(room, 1).bit_length() - 1)), True, size)

    def halved(self) -> "Batching | None":
        """None if there is nothing left to save."""
        if self.size:
            return self._replace(size=self.size // 2) if self.size > 1 else None
        return self._replace(pixels=self.pixels // 2) if self.pixels > FEWEST_PIXELS else None

    def count(self, pixels_each: int) -> int:
        return self.size or max(1, self.pixels // pixels_each)


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name not in ("cpu", "cuda"):
        raise UQViewerError(f"There is no device named {name!r}; use auto, cpu or cuda.")
    if name == "cuda" and not torch.cuda.is_available():
        raise UQViewerError("PyTorch finds no CUDA GPU here; use the device auto or cpu.")
    return torch.device(name)


def fast_dtype(device: torch.device) -> torch.dtype:
    """A 16-bit format where the hardware computes in it; emulating one is slower than float32."""
    if device.type == "cuda":
        return torch.float16
    ceiling = os.environ.get("ONEDNN_MAX_CPU_ISA", "ALL").upper()
    allowed = ceiling in ("ALL", "DEFAULT") or ceiling.endswith(("BF16", "FP16", "AMX"))
    native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if allowed and native else torch.float32
