"""Who a scan shows, and which scan it is. All that matches, stores or splits scans uses these."""

import hashlib
import json
import re
import unicodedata
from dataclasses import dataclass, field

import numpy as np

from uqviewer.imaging.grid import Grid


@dataclass(frozen=True, order=True, repr=False)
class Patient:
    """Equal to another if ID and name differ only in what typists and systems alter.

    That is case, accents and punctuation, and the leading zeros of an ID: P-01, P01 and p1 are one
    patient. There is no `repr`, so that names stay out of logs and tracebacks.
    """

    id: str = field(default="", compare=False)
    name: str = field(default="", compare=False)
    id_key: str = field(init=False)
    name_key: str = field(init=False)

    def __post_init__(self) -> None:
        parts = re.findall(r"\d+|[^\W\d_]", _folded(self.id))
        id_key = " ".join(part.lstrip("0") or "0" for part in parts) or self.id.strip()
        object.__setattr__(self, "id_key", id_key)
        object.__setattr__(self, "name_key", "".join(self._name_parts()))

    @property
    def key(self) -> str:
        """The text to group scans by: from the ID, or else the name. Empty if there is neither."""
        return self.id_key or self.name_key

    @property
    def title(self) -> str:
        return ", ".join(dict.fromkeys(filter(None, [self.name, self.id])))

    def may_be(self, other: "Patient") -> bool:
        """Whether nothing says that they differ. Systems drop middle names and swap the order."""
        if self.id_key and other.id_key and self.id_key != other.id_key:
            return False
        fewer, more = sorted((set(self._name_parts()), set(other._name_parts())), key=len)
        return fewer <= more or self.name_key == other.name_key

    def is_known_to_be(self, other: "Patient") -> bool:
        """Whether both have the same ID, and no name that contradicts it."""
        return bool(self.id_key) and self.id_key == other.id_key and self.may_be(other)

    def _name_parts(self) -> list[str]:
        words = re.split(r"[\s^,]+", _folded(self.name))
        return list(filter(None, ("".join(filter(str.isalnum, word)) for word in words)))


@dataclass(frozen=True, repr=False)
class ScanRef:
    """Equal to another if it has the same voxels, in the same place, of the same patient.

    The series UID does not decide. A series keeps its UID as it grows, gets a new one from some
    systems that forward it, and has none in a NIfTI file.
    """

    patient: Patient = field(compare=False)
    series_uid: str = field(compare=False)
    voxels_sha256: str = field(compare=False)
    grid: Grid = field(compare=False)
    #: 64 hexadecimal digits. It is stored, so the way that it is made never changes.
    key: str = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "key", self.digest(self.patient.key))

    def digest(self, *facts: object) -> str:
        """A hash of the voxels, their place to a micrometre, and any further facts."""
        place = np.rint(self.grid.affine * 1000).astype(int).tolist()
        text = json.dumps([self.voxels_sha256, self.grid.shape, place, *facts])
        return hashlib.sha256(text.encode()).hexdigest()


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKD", text.casefold())
