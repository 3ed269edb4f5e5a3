"""Turning a store of version 1 into one of version 2.

The new file is built beside the old, which is only read. It takes the old one's place in a single
step, once every review has been read back from it. After a kill, the work goes on where it stopped.
"""

import json
import math
import shutil
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from sqlite3 import Connection
from typing import Any

import numpy as np

from uqviewer.errors import UQViewerError
from uqviewer.formats.output import flush_to_disk
from uqviewer.imaging.arrays import Labels
from uqviewer.imaging.counting import CountProgress
from uqviewer.imaging.patient import Patient
from uqviewer.imaging.structures import ModelStructure, ModelStructures, spare_colour
from uqviewer.inference import archive
from uqviewer.inference.prediction import Prediction
from uqviewer.networks.folder import open_model
from uqviewer.review.review import Review
from uqviewer.review.state import ReviewState
from uqviewer.review.store import patients, version_1
from uqviewer.review.store.access import make_file
from uqviewer.review.store.database import (
    DAMAGE_CODES,
    VERSION,
    Database,
    OlderVersion,
    OpenElsewhere,
    error_code,
)
from uqviewer.review.store.encoding import APPROVAL, pack_contours
from uqviewer.review.store.parts import Packer
from uqviewer.review.store.reviews import (
    KEPT_VERSION_1,
    ReviewRow,
    StoredState,
    contours_sha256,
    read_row,
    reading_review,
    write_review,
)
from uqviewer.review.store.writer import as_json
from uqviewer.review.summary import edit_size
from uqviewer.review.template import starting_set
from uqviewer.settings import Site

UNFINISHED = "upgrading-"
#: For another thread or window that is migrating the same store.
WAIT_SECONDS = 600
UNREADABLE = (UQViewerError, ValueError, LookupError, TypeError, AttributeError, zlib.error)


class MigratingDatabase(Database):
    """Any transaction may meet an old file, since a backup can be restored at any time."""

    def upgrade(self, progress: CountProgress) -> None:
        """Migrate now if need be, with progress."""
        try:
            with super().transaction():
                pass
        except OlderVersion:
            migrate(Database(self.path), progress)

    @contextmanager
    def transaction(self, writing: bool = False, version: int = VERSION) -> Iterator[Connection]:
        with ExitStack() as stack:
            while True:
                try:
                    connection = stack.enter_context(super().transaction(writing, version))
                    break
                except OlderVersion:
                    self.upgrade(lambda done, total: None)
            yield connection


def migrate(old: Database, progress: CountProgress) -> None:
    try:
        lock = old.claim("upgrade", WAIT_SECONDS)
    except OpenElsewhere:
        raise UQViewerError(
            "Another window is upgrading the stored reviews; wait for it."
        ) from None
    with closing(lock), old.explained():
        with old.transaction(version=1) as source:
            if source.execute("PRAGMA user_version").fetchone()[0] == VERSION:
                return
            stamp = old.stamp()
            new = Database(old.path.with_name(f"{UNFINISHED}{'-'.join(map(str, stamp))}.sqlite"))
            for other in old.path.parent.glob(f"{UNFINISHED}*"):
                if not other.name.startswith(new.path.name):
                    other.unlink()
            keys = [key for (key,) in source.execute("SELECT key FROM reviews ORDER BY rowid")]
            for done, key in enumerate(keys):
                progress(done, len(keys))
                with new.transaction(writing=True) as target:
                    if not read_row(target, key):
                        _migrate_review(source, target, key)
        if not _is_whole(new, len(keys)):
            _keep_copy(old.path)
        if old.stamp() != stamp:
            raise UQViewerError(
                "The stored reviews changed while they were being upgraded; close any window of "
                "the earlier release, and try again."
            )
        new.path.replace(old.path)
        flush_to_disk(old.path.parent)


def _is_whole(new: Database, count: int) -> bool:
    """Whether every review was migrated. Raises UQViewerError if the file itself is not sound."""
    with new.transaction() as connection:
        (verdict,) = connection.execute("PRAGMA integrity_check").fetchone()
        versions = [each for (each,) in connection.execute("SELECT format_version FROM reviews")]
    if verdict != "ok" or len(versions) != count:
        new.path.unlink()
        raise UQViewerError("The upgraded store failed its check; check the disk, and try again.")
    return all(version == VERSION for version in versions)


def _keep_copy(path: Path) -> None:
    make_file(kept := path.with_name(KEPT_VERSION_1))
    shutil.copyfile(path, kept)
    flush_to_disk(kept)


def _migrate_review(source: Connection, target: Connection, key: str) -> None:
    """One that cannot be read is listed all the same, and is never replaced unasked."""
    row, facts = ReviewRow(key, 0, 1, "[]", "", True, 0, "", "", ""), {}
    with suppress(*UNREADABLE), _passing_over_damage():
        query = "SELECT changed, summary, state FROM reviews WHERE key = ?"
        changed, summary, text = source.execute(query, (key,)).fetchone()
        row = row._replace(changed=changed, summary=summary)
        with suppress(ValueError, TypeError):
            facts = dict(json.loads(summary))
        if json.loads(text)["format_version"] > 1:
            row = row._replace(format_version=VERSION + 1)
        state = version_1.State.model_validate_json(text)
        row = row._replace(model_structures=json.dumps(state.structures))
        contours, packer, name = _converted(source, key, state, facts)
        row = row._replace(
            format_version=VERSION,
            lineage=state.started.isoformat(),
            has_work=contours.has_work,
            contours_sha256=contours_sha256({s.id: s.mask.sha256 for s in contours.structures}),
            state=name,
            summary=_summary(facts, contours) or summary,
        )
    who = Patient(str(facts.get("patient_id", "")), str(facts.get("patient_name", "")))
    row = row._replace(scan=patients.add_scan(target, who, str(facts.get("acquired", "")), None))
    if row.format_version != VERSION:
        write_review(target, row, {}, {})
        return
    write_review(target, row, contours.approvals, packer.parts)
    with reading_review(target, key) as stored:
        back = Review.from_state(stored.contours())
        if tuple(back.structures.values()) != contours.structures:
            raise ValueError("the contours changed on the way")
        if back.approvals != contours.approvals:
            raise ValueError("the approvals changed on the way")


def _converted(
    source: Connection, key: str, state: version_1.State, summary: dict[str, Any]
) -> tuple[ReviewState, Packer, str]:
    """The contours, the parts that hold the review, and the name of the first of them."""
    query = "SELECT action, decisions FROM edits WHERE key = ? ORDER BY position"
    edits = source.execute(query, (key,)).fetchall()
    labels = source.execute("SELECT labels FROM bases WHERE key = ?", (key,)).fetchone()
    if (len(edits), bool(labels)) != (state.edits, state.has_base):
        raise ValueError("a part is missing")
    base = np.zeros(state.grid.shape, np.uint8)
    if labels:
        base = version_1.labels_from_bytes(labels[0], state.grid)
    prediction = _prediction(source, key, base)
    structures = prediction.model.structures if prediction else _coloured(state.structures)
    contours = version_1.converted(state, base, edits, starting_set(structures, Site()))
    contours = _without_false_approvals(contours, summary)
    # It raises ValueError unless today's rules give the same contours as version 1's did.
    Review.from_state(contours)
    packer = Packer()
    stored = StoredState(
        contours=pack_contours(contours, packer),
        model_structures=structures,
        started=state.started,
        seconds=state.seconds,
        default_profile=packer.add(state.default_profile, str.encode),
        profile=packer.add(state.profile, str.encode),
        prediction=packer.add(prediction, archive.to_compact_bytes) if prediction else None,
    )
    return contours, packer, packer.add(stored, as_json)


def _prediction(source: Connection, key: str, base: Labels) -> Prediction | None:
    """As in version 1, the contours open without one that is missing or damaged."""
    with suppress(UQViewerError, ValueError), _passing_over_damage():
        row = source.execute("SELECT archive FROM predictions WHERE key = ?", (key,)).fetchone()
        prediction = archive.from_bytes(row[0] if row else b"")
        if np.array_equal(prediction.labels, base):
            return prediction
    return None


def _coloured(names: tuple[str, ...]) -> ModelStructures:
    """Version 1 kept the colours only in the prediction."""
    usual = {each.name: each.colour for each in open_model().settings.structures}
    found: list[ModelStructure] = []
    for name in names:
        colour = usual.get(name) or spare_colour(each.colour for each in found)
        found.append(ModelStructure(name=name, colour=colour))
    return tuple(found)


def _without_false_approvals(contours: ReviewState, summary: dict[str, Any]) -> ReviewState:
    """Version 1 could store an approval beside other edits than those on screen, if a backup was
    restored under it. Its summary then gives it away, since that was measured on the screen's."""
    approvals = dict(contours.approvals)
    for structure in contours.structures:
        seen = summary.get("structures", {}).get(structure.name, {})
        size = edit_size(contours, structure).model_dump(include={"volume_ml", "changed_ml"})
        if not all(math.isclose(seen.get(name, ml), ml) for name, ml in size.items()):
            approvals.pop(structure.id, None)
    return replace(contours, approvals=approvals)


def _summary(old: dict[str, Any], contours: ReviewState) -> str:
    """The old one, true to the migrated contours. Fields that are not known here stay."""
    structures = old.get("structures", {})
    for structure in (each for each in contours.structures if each.name in structures):
        approval = contours.approval(structure)
        structures[structure.name] |= edit_size(contours, structure).model_dump() | {
            "approval": approval and APPROVAL.dump_python(approval, mode="json"),
            "model_name": structure.name,
        }
    return json.dumps(old) if old else ""


@contextmanager
def _passing_over_damage() -> Iterator[None]:
    """Damaged pages may hold one review only. Any other fault of the disk stops the migration."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        if error_code(error) not in DAMAGE_CODES:
            raise
