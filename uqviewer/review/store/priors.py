"""What a later fraction can start from: an approved review, or a reference that was pinned."""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from sqlite3 import Connection

import numpy as np
import safetensors.numpy

from uqviewer.documents import Document
from uqviewer.errors import UQViewerError
from uqviewer.imaging.grid import Grid
from uqviewer.imaging.scan import Scan
from uqviewer.imaging.structures import Role, Structure
from uqviewer.review.store import images
from uqviewer.review.store.encoding import StoredStructure, pack_structures, unpack_structures
from uqviewer.review.store.listing import Entry, read_entries
from uqviewer.review.store.parts import Packer, unpack
from uqviewer.review.store.patients import find_patient
from uqviewer.review.store.reviews import reading_review, rows_of_scan
from uqviewer.review.store.writer import as_json
from uqviewer.review.summary import ReviewSummary

#: Among a pinned reference's parts, this one holds the name of the first.
ROOT = "root"


@dataclass(frozen=True, eq=False)
class StoredPrior:
    #: A review's key; for a pinned reference, that of its scan.
    key: str
    title: str
    pinned: bool
    #: Cropped, on a grid of its own. None for a migrated review that has not been opened since.
    image: Scan | None
    #: The whole scan's, on which the masks lie.
    grid: Grid
    frame_uid: str
    #: Of a review, only those that are approved as they stand.
    structures: tuple[Structure, ...]
    #: What the model drew on that scan. Empty if it did not run.
    model_structures: tuple[Structure, ...]
    #: None for a pinned reference.
    summary: ReviewSummary | None


class _Reference(Document):
    scan_key: str
    grid: Grid
    frame_uid: str
    image: str
    structures: tuple[StoredStructure, ...]
    model_structures: tuple[StoredStructure, ...]


def find_prior(connection: Connection, scan: Scan) -> StoredPrior | None:
    """The pinned reference, or else the last earlier review with an approved target."""
    patient = find_patient(connection, scan.identity.patient)
    if patient is None:
        return None
    pinned = read_pinned(connection, patient)
    if pinned and pinned.key != scan.ref.key:
        return pinned
    own, acquired = {row.key for row in rows_of_scan(connection, scan)}, scan.identity.acquired
    entries = read_entries(connection, patient)
    for entry in sorted(entries, key=lambda e: (e.fraction, e.acquired, e.changed), reverse=True):
        is_later = bool(acquired) and entry.acquired > acquired
        signed = entry.summary and any(s.is_approved for s in entry.summary.structures.values())
        if signed and not is_later and entry.key not in own:
            prior = prior_of_review(connection, entry)
            if any(each.role is Role.TARGET and each.mask for each in prior.structures):
                return prior
    return None


def prior_of_review(connection: Connection, entry: Entry) -> StoredPrior:
    with reading_review(connection, entry.key) as stored:
        state, fetch, image = stored.state, stored.fetch, None
        start = unpack_structures(state.contours.start, fetch) if state.contours.has_model else ()
        approved = tuple(
            each
            for each in unpack_structures(state.contours.structures, fetch)
            if (given := stored.approvals.get(each.id))
            and given.is_complete
            and given.mask_sha256 == each.mask.sha256
        )
        with suppress(ValueError):
            image = images.image_from_bytes(unpack(fetch, state.image or ""))
    fraction = f"Fraction {entry.fraction}" if entry.fraction else ""
    title = ", ".join(filter(None, (fraction, entry.acquired)))
    return StoredPrior(
        entry.key,
        title or "An earlier review",
        False,
        image,
        state.contours.grid,
        state.frame_uid,
        approved,
        tuple(each for each in start if each.is_of_model),
        entry.summary,
    )


def reference_to_bytes(
    scan: Scan, structures: Sequence[Structure], model_structures: Sequence[Structure]
) -> bytes:
    packer = Packer()
    reference = _Reference(
        scan_key=scan.ref.key,
        grid=scan.grid,
        frame_uid=scan.frame_uid,
        image=packer.add(images.ImageSource.of(scan, structures), images.image_to_bytes),
        structures=pack_structures(structures, packer),
        model_structures=pack_structures(model_structures, packer),
    )
    root = packer.add(reference, as_json)
    parts = packer.parts | {ROOT: root.encode()}
    return safetensors.numpy.save({k: np.frombuffer(v, np.uint8) for k, v in parts.items()})


def read_pinned(connection: Connection, patient: int) -> StoredPrior | None:
    query = "SELECT title, reference FROM pins WHERE patient = ?"
    if not (row := connection.execute(query, (patient,)).fetchone()):
        return None
    try:
        parts = {name: part.tobytes() for name, part in safetensors.numpy.load(row[1]).items()}
        reference = _Reference.model_validate_json(unpack(parts.get, parts[ROOT].decode()))
        return StoredPrior(
            reference.scan_key,
            row[0],
            True,
            images.image_from_bytes(unpack(parts.get, reference.image)),
            reference.grid,
            reference.frame_uid,
            unpack_structures(reference.structures, parts.get),
            unpack_structures(reference.model_structures, parts.get),
            None,
        )
    except (ValueError, LookupError, zlib.error, safetensors.SafetensorError) as error:
        raise UQViewerError(
            "The patient's pinned reference is damaged; unpin it, or pin it again."
        ) from error
