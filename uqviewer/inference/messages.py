"""What the window's process and the worker process say to each other."""

import pickle
from dataclasses import dataclass
from multiprocessing.connection import Connection

from uqviewer.imaging.arrays import Labels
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
class Draft:
    """Masks on the scan's grid from the first few passes, to look at until the rest have run."""

    id: int
    labels: Labels


@dataclass(frozen=True)
class Finished:
    id: int
    prediction: Prediction
    seconds: float


@dataclass(frozen=True)
class Failed:
    id: int
    message: str


Reply = Progress | Draft | Finished | Failed


def send(connection: Connection, message: Request | Reply) -> None:
    # Protocol 5 keeps read-only arrays read-only.
    connection.send_bytes(pickle.dumps(message, protocol=5))
