"""Sharing slabs among a CPU's cores, or handing them to the one thread that drives a GPU.

A slab's operations are small, so a slab per core is faster than splitting each operation among the
cores, as torch would.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")
#: Hears what share of one item is done, and raises if the run has been stopped.
Tick = Callable[[float], None]

REPORT_SECONDS = 0.02
# The threads share one interpreter, so further cores go to splitting operations.
MOST_THREADS = 12
# Torch's thread count belongs to the whole process.
_counting = threading.Lock()
# cuDNN keeps its plans for each thread, and never frees them. This one starts on first use.
_gpu_thread = ThreadPoolExecutor(1, "gpu")


def share_out(
    work: Callable[[Item, Tick], Result],
    items: Sequence[Item],
    device: torch.device,
    progress: Callable[[float], None],
) -> list[Result]:
    """Do every item, without gradients. `progress` is called on this thread, and may raise."""
    shares, stopped = [0.0] * len(items), threading.Event()

    def tick(index: int, share: float) -> None:
        if stopped.is_set():
            raise CancelledError
        shares[index] = share

    @torch.inference_mode()
    def do(index: int) -> Result:
        tick(index, 0)
        result = work(items[index], partial(tick, index))
        shares[index] = 1
        return result

    with _pool(device, len(items)) as pool:
        futures = []
        try:
            futures += [pool.submit(do, index) for index in range(len(items))]
            for future in futures:
                progress(sum(shares) / len(shares))
                while wait([future], REPORT_SECONDS).not_done:
                    progress(sum(shares) / len(shares))
                future.result()
            return [future.result() for future in futures]
        finally:
            stopped.set()
            wait(futures)


@contextmanager
def _pool(device: torch.device, items: int) -> Iterator[ThreadPoolExecutor]:
    if device.type != "cpu":
        yield _gpu_thread
        return
    with _counting:
        cores = torch.get_num_threads()
        threads = max(1, min(cores, items, MOST_THREADS))
        torch.set_num_threads(cores // threads)
        try:
            # A new thread takes up the count when it first asks for it.
            with ThreadPoolExecutor(threads, "sampler", torch.get_num_threads) as pool:
                yield pool
        finally:
            torch.set_num_threads(cores)
