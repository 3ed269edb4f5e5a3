"""The names and colours that other programs give a label map's values."""

import html
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

from pydantic import ConfigDict, Field, NonNegativeInt

from uqviewer.documents import Document
from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.names import PLACEHOLDER
from uqviewer.formats.contours.regions import ALGORITHMS

DATASET_FILE = "dataset.json"
MITK_FIELD = "org.mitk.multilabel.segmentation.labelgroups"


class Label(Document):
    value: int
    #: Which volume of a 4D file holds it, counted from 0.
    volume: int = 0
    name: str
    colour: str = Field(default="", pattern="^(#[0-9a-fA-F]{6})?$")
    kind: str = ""
    algorithm: str = Field(default="", pattern=f"^({'|'.join(ALGORITHMS)})?$")


class DatasetLabels(Document):
    """What the `dataset.json` of nnU-Net or the Decathlon says of label values."""

    model_config = ConfigDict(extra="ignore")

    labels: dict[str, NonNegativeInt | list[NonNegativeInt] | str]

    @property
    def numbering(self) -> dict[str, tuple[int, ...]]:
        """Decathlon goes from values to names; nnU-Net 2 from names to one value or several."""
        numbering: dict[str, tuple[int, ...]] = {}
        for key, value in self.labels.items():
            name, meant = (str(value), key) if key.isdecimal() else (key, value)
            values = tuple(map(int, meant if isinstance(meant, list) else [meant]))
            if values != (0,):
                numbering[name] = numbering.get(name, ()) + values
        return numbering


def dataset_table(folder: Path) -> Iterator[Label]:
    """nnU-Net leaves the file beside its predictions, and above a folder such as labelsTr."""
    if folder.name.startswith("labels") and not (folder / DATASET_FILE).is_file():
        folder = folder.parent
    # Other programs keep other things under this name.
    with suppress(UQViewerError, ValueError):
        numbering = DatasetLabels.read(folder / DATASET_FILE).numbering
        for value in set().union(*numbering.values()):
            name = min((len(own), name) for name, own in numbering.items() if value in own)[1]
            # A value that is only a part of a region must not pass for the whole.
            part = f" part {value}" if len(numbering[name]) > 1 else ""
            yield Label(value=value, name=name + part)


def nifti_table(extensions: Iterable[bytes], volumes: int) -> Iterator[Label]:
    """The XML table of Caret, which TotalSegmentator also writes."""
    for content in extensions:
        if b"<LabelTable" not in content:
            continue
        tables = list(ElementTree.fromstring(content.strip(b"\0 \r\n")).iter("LabelTable"))
        # One table serves every volume.
        for volume, table in enumerate(tables * volumes if len(tables) == 1 else tables):
            for label in table.iter("Label"):
                yield Label(
                    value=int(label.get("Key") or label.attrib["Index"]),
                    volume=volume,
                    name=(label.text or "").strip(),
                    colour=_colour([label.get(part, "") for part in ("Red", "Green", "Blue")]),
                )


def mitk_table(fields: Mapping[str, str]) -> Iterator[Label]:
    """MITK writes JSON since 2023, and wrote one XML field for each label before."""
    for volume, group in enumerate(json.loads(fields.get(MITK_FIELD, "[]"))):
        for label in group["labels"] or ():
            colour = label.get("color", ())
            yield Label(
                value=label["value"],
                volume=volume,
                name=label["name"],
                colour=_colour(colour["value"] if isinstance(colour, dict) else colour),
            )
    for key, content in fields.items():
        if layer := re.fullmatch(r"org\.mitk\.label_(\d+)_\d+", key):
            said = dict(re.findall(r'key="(name|value)"[^>]*>[^<]*<\w+ value="(.*?)"', content))
            yield Label(
                value=int(said["value"]), volume=int(layer[1]), name=html.unescape(said["name"])
            )


def slicer_segments(fields: Mapping[str, str], held: Sequence[set[int]], name: str) -> list[Label]:
    """The segments of a .seg.nrrd. `held` has each volume's values.

    Layer and LabelValue are optional, and are filled in only where the voxels leave no choice.
    """
    numbers = sorted({int(m[1]) for key in fields if (m := re.match(r"Segment(\d+)_", key))})
    stated = [fields.get(f"Segment{number}_LabelValue", "").strip() for number in numbers]
    labels = []
    for place, number in enumerate(numbers):
        title, value, layer, colour, tags = (
            fields.get(f"Segment{number}_{key}", "").strip()
            for key in ("Name", "LabelValue", "Layer", "Color", "Tags")
        )
        if PLACEHOLDER.fullmatch(title):
            title = _slicer_term(tags) or title
        holders = [n for n, values in enumerate(held) if value and int(value) in values]
        if layer or len(held) == 1:
            volume = int(layer or 0)
        elif len(holders) == 1 and stated.count(value) == 1:
            volume = holders[0]
        else:
            volume = place if len(held) == len(numbers) else -1
        if not 0 <= volume < len(held) or (not value and len(held[volume]) > 1):
            raise _unclear(name)
        labels.append(
            Label(
                value=int(value) if value else min(held[volume], default=1),
                volume=volume,
                name=title or fields.get(f"Segment{number}_ID") or f"Segment {number}",
                colour=_colour(colour.split()),
            )
        )
    if max(Counter((label.volume, label.value) for label in labels).values(), default=1) > 1:
        raise _unclear(name)
    return labels


def _slicer_term(tags: str) -> str:
    """The organ and its side, which follow a list's name and a category, as scheme^code^name."""
    entry = re.search(r"TerminologyEntry:([^|]*)", tags)
    codes = entry[1].split("~")[2:4] if entry else []
    term = " ".join(code.rpartition("^")[2] for code in codes).strip()
    return "" if PLACEHOLDER.fullmatch(term) else term


def _unclear(name: str) -> UQViewerError:
    return UQViewerError(
        f"{name} names its segments, but does not say which voxels are which (a LabelValue or "
        "Layer is missing or wrong); save it again with those fields."
    )


def _colour(parts: Sequence[str | float]) -> str:
    """From red, green and blue, each up to 1 or, as some programs write them, up to 255."""
    try:
        red, green, blue = map(float, parts[:3])
        scale = 255 if max(red, green, blue) <= 1 else 1
        return "#" + bytes(round(scale * part) for part in (red, green, blue)).hex()
    except (ValueError, OverflowError):
        return ""
