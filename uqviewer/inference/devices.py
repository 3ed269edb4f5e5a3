"""Choosing the processor and the number format."""

import os

import torch

from uqviewer.errors import UQViewerError

# On a CPU, small batches stay in cache; a GPU wants large ones.
CPU_BATCH_PIXELS, GPU_BATCH_PIXELS = 2**18, 2**23
# Above what the widest network and the statistics hold at once.
GPU_BYTES_PER_PIXEL = 1024


def batch_pixels(device: torch.device) -> int:
    """How many pixels, over all passes, to compute at once."""
    if device.type == "cpu":
        return CPU_BATCH_PIXELS
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    free = torch.cuda.mem_get_info(device)[0] + cached
    return min(GPU_BATCH_PIXELS, free // GPU_BYTES_PER_PIXEL)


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
