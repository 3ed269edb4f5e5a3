"""A Prediction as bytes, for the review store and the cohort cache. The bytes hold no code."""

import zlib
from dataclasses import astuple
from typing import Literal

import numpy as np
import safetensors.numpy

from uqviewer.documents import Document
from uqviewer.errors import UQViewerError
from uqviewer.imaging.arrays import Array
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.scan import Acquisition
from uqviewer.inference.prediction import (
    FAINT_PROBABILITY,
    Maps,
    Prediction,
    Sampling,
    SliceSummaries,
)
from uqviewer.networks.settings import ModelSettings

DESCRIPTOR = "descriptor."
#: A compact archive is rounded ever more coarsely until it is this small.
COMPACT_BYTES = 1_300_000
# The steps to which faint probabilities, mutual information and variance are rounded, as bits
# after the binary point. Usual scans fit with the first.
PRECISIONS = ((20, 14, 6), (16, 12, 5), (12, 11, 4), (8, 9, 2))


class _Header(Document):
    #: 1 holds the maps as they are. 2 holds them rounded and compressed.
    format_version: Literal[1, 2]
    model: ModelSettings
    sampling: Sampling
    device: str
    acquisition: Acquisition
    grid: Grid
    working_grid: Grid
    mean_mi: float
    undecided_mi: float | None


def to_bytes(prediction: Prediction) -> bytes:
    """Exact, and quick to write and read."""
    return _archive(prediction, 1, _volumes(prediction.maps))


def to_compact_bytes(prediction: Prediction) -> bytes:
    """About a fifteenth of the size, with the same contours, slice flags, doubts and verdict.

    Those rest on the summaries and on the probabilities from 1% to 99%, which stay exact.
    """
    exact = _volumes(prediction.maps)
    probabilities = exact["probabilities"]
    faint = np.minimum(probabilities, 1 - probabilities) < FAINT_PROBABILITY
    for faint_bits, information_bits, variance_bits in PRECISIONS:
        volumes = exact | {
            "probabilities": np.where(faint, _rounded(probabilities, faint_bits), probabilities),
            "mutual_information": _rounded(exact["mutual_information"], information_bits),
        }
        if "variance" in exact:
            volumes["variance"] = _rounded(exact["variance"], variance_bits)
        stored = _archive(prediction, 2, {name: _packed(each) for name, each in volumes.items()})
        if len(stored) <= COMPACT_BYTES:
            break
    return stored


def _volumes(maps: Maps) -> dict[str, Array]:
    volumes: dict[str, Array] = {
        "probabilities": maps.working_probabilities,
        "mutual_information": maps.working_mutual_information,
        "drawings": maps.working_drawings,
    }
    if maps.working_variance is not None:
        volumes["variance"] = maps.working_variance
    return volumes


def _rounded(values: Array, bits: int) -> Array:
    return np.asarray(np.rint(values * 2**bits) / 2**bits)


def _packed(volume: Array) -> Array:
    """The first bytes of all values, then the second and so on, which compresses far better."""
    words = np.ascontiguousarray(volume, "<f4" if volume.dtype.kind == "f" else "<i4")
    by_byte = words.view(np.uint8).reshape(-1, 4).T.tobytes()
    return np.frombuffer(zlib.compress(by_byte), np.uint8)


def _unpacked(packed: Array, dtype: str, grid: Grid) -> Array:
    by_byte = np.frombuffer(zlib.decompress(packed.data), np.uint8).reshape(4, -1)
    return np.ascontiguousarray(by_byte.T).view(dtype).reshape(-1, *grid.shape)


def _archive(prediction: Prediction, version: Literal[1, 2], volumes: dict[str, Array]) -> bytes:
    maps, level = prediction.maps, 1 if version == 1 else 6
    header = _Header(
        format_version=version,
        model=prediction.model,
        sampling=prediction.sampling,
        device=prediction.device,
        acquisition=prediction.acquisition,
        grid=maps.grid,
        working_grid=maps.working_grid,
        mean_mi=prediction.mean_mi,
        undecided_mi=prediction.undecided_mi,
    )
    arrays = {
        "header": np.frombuffer(header.model_dump_json().encode(), np.uint8),
        "labels": np.frombuffer(zlib.compress(prediction.labels.data, level), np.uint8),
        **volumes,
        "slices": np.array(astuple(prediction.slices)),
        "pass_volumes_ml": prediction.pass_volumes_ml,
        **{DESCRIPTOR + name: value for name, value in prediction.descriptors.items()},
    }
    content = safetensors.numpy.save({k: np.asarray(v, order="C") for k, v in arrays.items()})
    return content + _checksum(content)


def from_bytes(stored: bytes) -> Prediction:
    content = stored[:-4]
    if not content or _checksum(content) != stored[-4:]:
        raise UQViewerError("The stored prediction is damaged; run the model again.")
    arrays: dict[str, Array] = safetensors.numpy.load(content)
    try:
        header = _Header.model_validate_json(arrays["header"].tobytes())
    except ValueError as error:
        raise UQViewerError(
            "The stored prediction comes from a newer release; update UQViewer."
        ) from error
    if header.format_version == 2:
        grid = header.working_grid
        for name in ("probabilities", "mutual_information"):
            arrays[name] = _unpacked(arrays[name], "<f4", grid)
        arrays["drawings"] = _unpacked(arrays["drawings"], "<i4", grid)
        if "variance" in arrays:
            arrays["variance"] = _unpacked(arrays["variance"], "<f4", grid)[0]
    maps = Maps(
        header.grid,
        header.working_grid,
        arrays["probabilities"],
        arrays["mutual_information"],
        arrays["drawings"],
        arrays.get("variance"),
    )
    labels = np.frombuffer(zlib.decompress(arrays["labels"].data), np.uint8)
    return Prediction(
        header.model,
        header.sampling,
        header.device,
        header.acquisition,
        maps,
        labels.reshape(header.grid.shape),
        SliceSummaries(*arrays["slices"]),
        header.mean_mi,
        header.undecided_mi,
        arrays["pass_volumes_ml"],
        {k.removeprefix(DESCRIPTOR): v for k, v in arrays.items() if k.startswith(DESCRIPTOR)},
    )


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4, "little")
