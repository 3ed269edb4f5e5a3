"""Sending DICOM files to another system, and saying what it answered."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pydicom import Dataset
from pydicom.uid import UID, ImplicitVRLittleEndian
from pynetdicom import AE
from pynetdicom.association import Association
from pynetdicom.status import STORAGE_SERVICE_CLASS_STATUS, code_to_category

from uqviewer.errors import UQViewerError, os_reason
from uqviewer.formats.dicom.headers import Entry, HeaderReader
from uqviewer.formats.dicom.pixels import damaged_message, plain_errors
from uqviewer.formats.dicom.values import parse, read_dataset, text
from uqviewer.formats.files import File, files_in_folder, unreadable
from uqviewer.formats.kinds import Format
from uqviewer.imaging.counting import printable
from uqviewer.inference.prediction import Prediction
from uqviewer.network_settings import Destination
from uqviewer.review.export import Export
from uqviewer.settings import Site
from uqviewer.triage.evidence import gather
from uqviewer.triage.verdict import Level, Verdict

CONNECT_SECONDS, ANSWER_SECONDS = 10, 60
MAX_CONTEXTS = 128
NO_ANSWER = "no answer, so it may not have been stored"


class Receipt(NamedTuple):
    name: str
    stored: bool
    #: The receiver's status, in words.
    status: str


def dicom_files(paths: Sequence[Path]) -> list[File]:
    """These files, and the DICOM files under these folders. Damaged ones stop everything."""
    reader, found = HeaderReader(), []
    for path in paths:
        try:
            path.stat()
            files = files_in_folder(path) if path.is_dir() else [File(str(path))]
        except OSError as error:
            raise unreadable(path, error) from error
        entries: list[Entry] = [reader.read(file) for file in files]
        if damaged := [entry.file for entry in entries if entry.damaged]:
            raise UQViewerError(damaged_message(damaged[0]))
        if not any(entry.header for entry in entries):
            raise UQViewerError(
                f"{path} holds no DICOM file; write one with `segment --format rtstruct`."
            )
        found += [entry.file for entry in entries if entry.header]
    return found


def reason_to_hold(prediction: Prediction, verdict: Verdict) -> str:
    """Why a result must not be sent on unreviewed, or ""."""
    name, target = next(iter(gather(prediction).structures.items()))
    if target.edges:
        return f"{name} reaches the edge of the image"
    if verdict.level is Level.OUT_OF_DISTRIBUTION:
        return "the scan is out of distribution"
    return ""


def send_export(export: Export, kind: Format, site: Site, destination: Destination) -> Receipt:
    """Written and read back first, as any export is."""
    try:
        with tempfile.TemporaryDirectory(prefix="uqviewer-") as scratch:
            path = Path(scratch, kind.file_name)
            export.write(path, kind, site)
            return send([File(str(path))], destination, site.ae_title)[0]
    except OSError as error:
        raise UQViewerError(
            f"Cannot prepare the file to send ({os_reason(error)}); free some disk space."
        ) from error


def send(files: Sequence[File], destination: Destination, own_title: str) -> list[Receipt]:
    """One receipt for each file. Raises if no connection comes about."""
    entity = AE(own_title)
    entity.connection_timeout = entity.acse_timeout = CONNECT_SECONDS
    entity.dimse_timeout = entity.network_timeout = ANSWER_SECONDS
    contexts = dict.fromkeys(pair for file in files for pair in _contexts(file))
    if len(contexts) > MAX_CONTEXTS:
        raise UQViewerError("These files are of too many kinds to send at once; send fewer.")
    for class_uid, syntax in contexts:
        entity.add_requested_context(class_uid, syntax)
    unreachable = f"Cannot reach {destination.title}; check its address, and that it is listening."
    try:
        association = entity.associate(
            destination.host, destination.port, ae_title=destination.ae_title
        )
    except OSError as error:
        raise UQViewerError(unreachable) from error
    if association.is_rejected:
        reason = getattr(association.acceptor.primitive, "reason_str", "no reason given")
        raise UQViewerError(
            f"{destination.title} refused the connection ({reason}); check its AE title, and that "
            f"it accepts {own_title}."
        )
    if not (association.is_established or association.rejected_contexts):
        raise UQViewerError(unreachable)
    receipts: list[Receipt] = []
    try:
        for file in files:
            receipts.append(receipt := _store(association, file))
            if receipt.status == NO_ANSWER:
                break
        else:
            association.release()
    finally:
        # A release would tell the receiver that it has had everything.
        if association.is_established:
            association.abort()
    return receipts + [Receipt(file.name, False, "not sent") for file in files[len(receipts) :]]


def _contexts(file: File) -> list[tuple[UID, UID]]:
    with plain_errors(file), file.open() as stream:
        header = parse(stream, stop_before_pixels=True)
        syntax = header.file_meta.TransferSyntaxUID
        convertible = syntax.is_little_endian and not syntax.is_compressed
        return [(header.SOPClassUID, s) for s in (syntax, *[ImplicitVRLittleEndian] * convertible)]


def _store(association: Association, file: File) -> Receipt:
    with plain_errors(file):
        dataset = read_dataset(file)
    if not any(c.abstract_syntax == dataset.SOPClassUID for c in association.accepted_contexts):
        return Receipt(file.name, False, f"not accepted: it takes no {dataset.SOPClassUID.name}")
    try:
        answer = association.send_c_store(dataset)
    except (ValueError, AttributeError):
        return Receipt(file.name, False, "not accepted in this transfer syntax")
    except RuntimeError:
        answer = Dataset()
    if "Status" not in answer:
        return Receipt(file.name, False, NO_ANSWER)
    category = code_to_category(answer.Status)
    meaning = STORAGE_SERVICE_CLASS_STATUS.get(answer.Status, ("", ""))[1]
    words = filter(None, [category.lower(), meaning, printable(text(answer, "ErrorComment"))])
    status = f"{', '.join(words)} (status {answer.Status:04X})"
    return Receipt(file.name, category in ("Success", "Warning"), status)
