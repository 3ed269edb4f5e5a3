"""Sharing slabs among a CPU's cores.

A slab's operations are small, so a slab per core is faster than splitting each operation among the
cores, as torch would.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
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

    with _counting:
        cores = torch.get_num_threads()
        threads = max(1, min(cores, len(items), MOST_THREADS)) if device.type == "cpu" else 1
        torch.set_num_threads(cores // threads)
        # A new thread takes up the count when it first asks for it.
        pool = ThreadPoolExecutor(threads, "sampler", initializer=torch.get_num_threads)
        try:
            futures = [pool.submit(do, index) for index in range(len(items))]
            for future in futures:
                progress(sum(shares) / len(shares))
                while wait([future], REPORT_SECONDS).not_done:
                    progress(sum(shares) / len(shares))
                future.result()
            return [future.result() for future in futures]
        finally:
            stopped.set()
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(cores)
