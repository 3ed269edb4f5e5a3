"""Holding one review against other windows, loading it, and saving it."""

import json
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from sqlite3 import Connection
from typing import NamedTuple

from uqviewer.documents import Document
from uqviewer.errors import UQViewerError
from uqviewer.imaging.structures import ModelStructure
from uqviewer.inference import archive
from uqviewer.review.record import ReviewRecord
from uqviewer.review.snapshot import RecordSnapshot
from uqviewer.review.store import images, patients
from uqviewer.review.store.database import VERSION, Database, Stamp
from uqviewer.review.store.encoding import pack_contours
from uqviewer.review.store.parts import Packer, unpack
from uqviewer.review.store.reviews import (
    SHORT_KEY,
    ReviewRow,
    StoredReview,
    StoredState,
    contours_sha256,
    read_row,
    reading_review,
    require_known_format,
    rows_of_scan,
    write_review,
)
from uqviewer.review.summary import ReviewSummary
from uqviewer.triage.profile import Profile


class _ModelParts(NamedTuple):
    """A stored prediction and its profiles, undecoded. A damaged one is empty."""

    prediction: bytes
    default_profile: bytes
    profile: bytes


class ReviewWriter:
    """It remembers nothing of what the store holds: each save compares with the file as it is.

    One thread at a time may use it.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock: Connection | None = None
        self._lineage = uuid.uuid4().hex
        self._packer = Packer()
        self._image: images.ImageSource | None = None
        self._unread: _ModelParts | None = None

    def open(self, record: ReviewRecord, key: str | None = None) -> bool:
        """Hold the scan's review, and fill a new record with it. Returns whether there was one.

        Without a `key`, a review with work in it comes before one by the record's model.
        Raises OpenElsewhere. After any other error, the record may be filled in part.
        """
        rows = []
        if self._database.exists():
            with self._database.transaction() as connection:
                rows = rows_of_scan(connection, record.scan)
        self._lock = self._database.claim(key := _chosen_key(rows, record, key))
        with self._database.transaction() as connection:
            if not read_row(connection, key):
                return False
            with reading_review(connection, key) as stored:
                contours, model_parts = stored.contours(), _model_parts(stored)
                state = stored.state
                if _names(state.model_structures) != _names(record.model_structures):
                    record.model_structures = state.model_structures
                    record.default_profile = Profile.model_validate_json(
                        model_parts.default_profile
                    )
                    record.profile = record.default_profile
                record.restore(contours, state.seen_slices)
        record.key, record.prior = key, state.prior
        record.carries, record.dose = dict(state.carries), state.dose
        record.started, record.seconds = state.started, state.seconds
        try:
            _attach(record, model_parts)
        except (UQViewerError, ValueError):
            # The contours do not depend on the prediction, so they open without it.
            record.prediction = None
            self._unread = model_parts if model_parts.prediction else None
        self._lineage = stored.row.lineage
        return True

    def save(self, snapshot: RecordSnapshot) -> Stamp:
        """In one transaction. Returns the stamp of the file that is known to hold the snapshot."""
        self._lock = self._lock or self._database.claim(snapshot.key)
        packer = Packer(self._packer)
        state = packer.add(self._stored_state(snapshot, packer), as_json)
        self._packer = packer
        summary, identity, contours = snapshot.summary(), snapshot.scan.identity, snapshot.state
        approvals = {s.id: given for s in contours.structures if (given := contours.approval(s))}
        with self._database.transaction(writing=True) as connection:
            file = self._database.stamp()[:1]
            if old := read_row(connection, snapshot.key):
                self._require_replaceable(old)
            row = ReviewRow(
                snapshot.key,
                patients.add_scan(
                    connection, identity.patient, summary.acquired, snapshot.scan.ref
                ),
                VERSION,
                _names(snapshot.model_structures),
                self._lineage,
                contours.has_work,
                time.time(),
                contours_sha256({each.id: each.mask.sha256 for each in contours.structures}),
                state,
                summary.model_dump_json(),
            )
            if old and _says_the_same(old.summary, summary) and old.state == state:
                row = row._replace(changed=old.changed, summary=old.summary)
            write_review(connection, row, approvals, packer.parts)
            if old and old.scan != row.scan:
                patients.drop_scan_if_unused(connection, old.scan)
        stamp = self._database.stamp()
        if not stamp or stamp[:1] != file:
            raise UQViewerError(f"{self._database.path} was replaced during a save; try again.")
        return stamp

    def close(self) -> None:
        if self._lock:
            self._lock.close()
        self._lock = None

    def _require_replaceable(self, row: ReviewRow) -> None:
        require_known_format(row)
        if row.has_work and row.lineage != self._lineage:
            raise UQViewerError(
                "The store holds an earlier review of this scan that could not be opened; close "
                f"the scan and open it again, or delete the review {row.key[:SHORT_KEY]}."
            )

    def _stored_state(self, snapshot: RecordSnapshot, packer: Packer) -> StoredState:
        contours, image = snapshot.state, None
        if contours.approvals:
            source = images.ImageSource.of(snapshot.scan, contours.structures)
            # The packer knows the same object again, and not an equal one.
            self._image = self._image if self._image and self._image == source else source
            image = packer.add(self._image, images.image_to_bytes)
        prediction = None
        if self._unread and not snapshot.prediction:
            prediction, default, moved = (packer.add(each, bytes) for each in self._unread)
        else:
            default, moved = (
                packer.add(each, as_json) for each in (snapshot.default_profile, snapshot.profile)
            )
            if snapshot.prediction:
                prediction = packer.add(snapshot.prediction, archive.to_compact_bytes)
        return StoredState(
            contours=pack_contours(contours, packer),
            model_structures=snapshot.model_structures,
            started=snapshot.started,
            seconds=snapshot.seconds,
            frame_uid=snapshot.scan.frame_uid,
            seen_slices=tuple(sorted(snapshot.seen_slices)),
            prior=snapshot.prior,
            carries=dict(snapshot.carries),
            dose=snapshot.dose,
            default_profile=default,
            profile=moved,
            prediction=prediction,
            image=image,
        )


def as_json(document: Document) -> bytes:
    return document.model_dump_json().encode()


def _names(structures: Iterable[ModelStructure]) -> str:
    return json.dumps([each.name for each in structures])


def _chosen_key(rows: list[ReviewRow], record: ReviewRecord, wanted: str | None) -> str:
    own = [row for row in rows if row.model_structures == _names(record.model_structures)]
    if wanted is None:
        choices = [row for row in own + rows if row.has_work] + own
    else:
        choices = [row for row in rows if row.key == wanted] + own
    return choices[0].key if choices else record.key


def _model_parts(stored: StoredReview) -> _ModelParts:
    def content(name: str | None) -> bytes:
        with suppress(ValueError):
            return unpack(stored.fetch, name or "")
        return b""

    state = stored.state
    return _ModelParts(*map(content, (state.prediction, state.default_profile, state.profile)))


def _attach(record: ReviewRecord, parts: _ModelParts) -> None:
    """Today's profile applies if it is for the same weights, and nothing has been approved."""
    prediction = archive.from_bytes(parts.prediction)
    default = record.default_profile
    if default.model_sha256 != prediction.model.weights_sha256 or record.review.approvals:
        default = Profile.model_validate_json(parts.default_profile)
    default.require_model(prediction.model)
    record.attach(prediction, default)
    with suppress(ValueError):
        if default == Profile.model_validate_json(parts.default_profile):
            record.set_profile(Profile.model_validate_json(parts.profile))


def _says_the_same(stored: str, summary: ReviewSummary) -> bool:
    """Apart from the time, which is to be that of the last real change."""
    try:
        return ReviewSummary.model_validate_json(stored).changed(time=summary.time) == summary
    except ValueError:
        return False
