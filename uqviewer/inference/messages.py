"""What the window's process and the worker process say to each other."""

import pickle
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

import numpy as np

from uqviewer.imaging.arrays import Labels
from uqviewer.imaging.masks import BoxedMask
from uqviewer.imaging.scan import Scan
from uqviewer.inference.prediction import Prediction
from uqviewer.refinement.task import RefinementTask

PIECE_BYTES = 2**20


@dataclass(frozen=True)
class Load:
    """Makes this the scan that later requests concern, and cancels every earlier request."""

    id: int
    #: None leaves the worker without one.
    scan: Scan | None


@dataclass(frozen=True)
class Predict:
    """Answered by Progressed, Provisional, and then Finished or Failed."""

    id: int


@dataclass(frozen=True)
class Refine:
    """Answered by Refined or Failed."""

    id: int
    task: RefinementTask


#: A request other than Load cancels only the earlier ones of its own kind.
Request = Load | Predict | Refine


@dataclass(frozen=True)
class Progressed:
    id: int
    fraction: float


@dataclass(frozen=True)
class Provisional:
    """Masks on the scan's grid from the first few passes, to look at until the rest have run."""

    id: int
    labels: Labels


@dataclass(frozen=True)
class Finished:
    id: int
    prediction: Prediction
    seconds: float


@dataclass(frozen=True)
class Refined:
    id: int
    mask: BoxedMask


@dataclass(frozen=True)
class Failed:
    id: int
    message: str


Reply = Progressed | Provisional | Finished | Refined | Failed


def send(connection: Connection, message: Request | Reply) -> None:
    """Arrays follow in pieces: copying a planning scan at once would stall the window."""
    buffers: list[pickle.PickleBuffer] = []
    frame = pickle.dumps(message, protocol=5, buffer_callback=buffers.append)
    views = [buffer.raw() for buffer in buffers]
    connection.send((frame, list(map(len, views))))
    for view in views:
        for start in range(0, len(view), PIECE_BYTES):
            connection.send_bytes(view[start : start + PIECE_BYTES])


def is_sending(process: BaseProcess, connection: Connection) -> bool:
    """Wait for the process's next message. False if it has ended without one.

    On Windows, the pipe of a process that dies as it starts stays open, so a read would never end.
    """
    wait([connection, process.sentinel])
    return connection.poll()


def receive(connection: Connection) -> Any:
    frame, sizes = connection.recv()
    views = [np.empty(size, np.uint8).data for size in sizes]
    for view in views:
        for start in range(0, len(view), PIECE_BYTES):
            connection.recv_bytes_into(view, start)
    return pickle.loads(frame, buffers=views)
