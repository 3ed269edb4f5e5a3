"""What the window's process and the worker process say to each other."""

import pickle
from dataclasses import dataclass
from multiprocessing.connection import Connection

from uqviewer.imaging.scan import Scan
from uqviewer.inference.prediction import Prediction


@dataclass(frozen=True)
class Request:
    """Supersedes every earlier request. Without a scan it only cancels."""

    id: int
    scan: Scan | None


@dataclass(frozen=True)
class Progress:
    id: int
    fraction: float


@dataclass(frozen=True)
class Finished:
    id: int
    prediction: Prediction
    seconds: float


@dataclass(frozen=True)
class Failed:
    id: int
    message: str


Reply = Progress | Finished | Failed


def send(connection: Connection, message: Request | Reply) -> None:
    # Protocol 5 keeps read-only arrays read-only.
    connection.send_bytes(pickle.dumps(message, protocol=5))
