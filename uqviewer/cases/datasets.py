"""Folders laid out for the Medical Segmentation Decathlon or for nnU-Net (versions 1 and 2)."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import ConfigDict, Field, NonNegativeInt

from uqviewer.cases.case import TEST, VALIDATION, Case, Channel
from uqviewer.documents import Document
from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.label_tables import DatasetLabels
from uqviewer.formats.files import files_in_folder
from uqviewer.formats.study import is_volume_file

# These sets name no patients, but one patient's scans usually differ in such an ending alone.
VISIT = re.compile(
    r"(?<=\d)[-_ .]*(ses|session|fx|frac|fraction|frame|visit|day|week|tp|scan|study)[-_ ]?\d+.*$",
    re.IGNORECASE,
)


class Files(Document):
    model_config = ConfigDict(extra="ignore")

    image: str | None = None
    images: list[str] = Field(default_factory=list)
    label: str | None = None


class Description(DatasetLabels):
    """The parts of `dataset.json` that matter here. The last two and `modality` are Decathlon's."""

    channel_names: dict[NonNegativeInt, str] = Field(default_factory=dict)
    modality: dict[NonNegativeInt, str] = Field(default_factory=dict)
    dataset: dict[str, Files] = Field(default_factory=dict)
    training: list[Files] = Field(default_factory=list)
    validation: list[Files | str] = Field(default_factory=list)
    test: list[Files | str] = Field(default_factory=list)


def read_dataset(path: Path) -> list[Case]:
    description = Description.read(path)
    try:
        numbering = description.numbering
    except ValueError as error:
        raise UQViewerError(f"{path} has a label with no number; correct the file.") from error
    contrasts = description.channel_names or description.modality or {0: ""}
    cases = []
    for split, images, label in _entries(description, path.parent):
        name = _stem(label.name)
        channels = _channels(images, contrasts)
        first = next(iter(channels.values()))
        cases.append(
            Case(
                name=name,
                patient=VISIT.sub("", name),
                split=split,
                place=f"{label.parent.name}/{label.name}",
                image=first.path,
                series=first.series,
                label=label,
                numbering=numbering,
                channels=channels,
                # With several channels, the model's contrast says which is the scan.
                scan_among_channels=len(channels) > 1,
            )
        )
    return cases


def _entries(description: Description, folder: Path) -> Iterator[tuple[str, list[Path], Path]]:
    """Each labelled case's split where that is given, its image or images, and its labels."""
    listed: dict[str, Sequence[Files | str]] = {
        "": [*description.dataset.values(), *description.training],
        VALIDATION: description.validation,
        TEST: description.test,
    }
    for split, ending in (("", "Tr"), (VALIDATION, "Val"), (TEST, "Ts")):
        labelled = [each for each in listed[split] if isinstance(each, Files) and each.label]
        for files in labelled:
            names = files.images or [files.image or ""]
            yield split, [_path(folder, name) for name in names], _path(folder, files.label or "")
        if not labelled:
            for image, label in _pairs(folder / f"images{ending}", folder / f"labels{ending}"):
                yield split, [image], label


def _pairs(images: Path, labels: Path) -> Iterator[tuple[Path, Path]]:
    if labels.is_dir():
        for file in files_in_folder(labels, deep=False):
            if is_volume_file(file.name):
                yield images / file.name, labels / file.name


def _channels(images: list[Path], contrasts: dict[int, str]) -> dict[str, Channel]:
    """Decathlon keeps the channels in one 4D file, and nnU-Net in files ending _0000, _0001."""
    image, channels = images[0], dict[str, Channel]()
    stem, stacked = _stem(image.name), len(images) == 1 and image.exists()
    for index, contrast in sorted(contrasts.items()):
        if stacked:
            channel = Channel(image, f"1.{index + 1}" if len(contrasts) > 1 else None)
        elif len(images) == len(contrasts) > 1:
            channel = Channel(images[len(channels)])
        else:
            channel = Channel(image.with_name(f"{stem}_{index:04}{image.name[len(stem) :]}"))
        channels[f"{contrast} {index}" if contrast in channels else contrast] = channel
    return channels


def _path(folder: Path, name: str) -> Path:
    return folder / name.replace("\\", "/")


def _stem(name: str) -> str:
    return re.sub(r"\.[a-z]+(\.gz)?$", "", name, flags=re.IGNORECASE)
