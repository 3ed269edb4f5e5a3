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
from uqviewer.inference.prediction import Maps, Prediction, Sampling, SliceSummaries
from uqviewer.networks.settings import ModelSettings

DESCRIPTOR = "descriptor."


class _Header(Document):
    format_version: Literal[1]
    model: ModelSettings
    sampling: Sampling
    device: str
    acquisition: Acquisition
    grid: Grid
    working_grid: Grid
    mean_mi: float
    undecided_mi: float | None


def to_bytes(prediction: Prediction) -> bytes:
    maps = prediction.maps
    header = _Header(
        format_version=1,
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
        "labels": np.frombuffer(zlib.compress(prediction.labels.data, 1), np.uint8),
        "probabilities": maps.working_probabilities,
        "mutual_information": maps.working_mutual_information,
        "drawings": maps.working_drawings,
        "slices": np.array(astuple(prediction.slices)),
        "pass_volumes_ml": prediction.pass_volumes_ml,
        **{DESCRIPTOR + name: value for name, value in prediction.descriptors.items()},
    }
    if maps.working_variance is not None:
        arrays["variance"] = maps.working_variance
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
