"""Sending DICOM files to another system, and saying what it answered."""

import ssl
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from pydicom import Dataset
from pydicom.uid import UID, ImplicitVRLittleEndian
from pynetdicom import AE, build_context, evt
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext
from pynetdicom.status import STORAGE_SERVICE_CLASS_STATUS, code_to_category

from uqviewer.errors import UQViewerError
from uqviewer.exchange.tls import tls_context, tls_reason
from uqviewer.formats.dicom.headers import FileEntry, HeaderReader
from uqviewer.formats.dicom.pixels import damaged_message, plain_errors
from uqviewer.formats.dicom.values import parse, read_dataset, text
from uqviewer.formats.files import File, files_in_folder, unreadable
from uqviewer.imaging.counting import counted, printable
from uqviewer.network_settings import Certificates, Destination

VERIFICATION = "1.2.840.10008.1.1"
CONNECT_SECONDS, ANSWER_SECONDS = 10, 60
MAX_CONTEXTS = 128
NO_ANSWER = "no answer, so it may not have been stored"


class Unreachable(UQViewerError):
    """No association came about, so nothing was sent."""


class Receipt(NamedTuple):
    name: str
    stored: bool
    #: The receiver's status, in words.
    status: str
    #: The receiver's own comment. It may name the patient, so it stays out of the log.
    comment: str = ""

    @property
    def answer(self) -> str:
        return f"{self.status}: {self.comment}" if self.comment else self.status


def dicom_files(paths: Sequence[Path]) -> list[File]:
    """These files, and the DICOM files under these folders. Damaged ones stop everything."""
    reader, found = HeaderReader(), []
    for path in paths:
        try:
            path.stat()
            files = files_in_folder(path) if path.is_dir() else [File(str(path))]
        except OSError as error:
            raise unreadable(path, error) from error
        entries: list[FileEntry] = [reader.read(file) for file in files]
        if damaged := [entry.file for entry in entries if entry.damaged]:
            raise UQViewerError(damaged_message(damaged[0]))
        if not any(entry.header for entry in entries):
            raise UQViewerError(
                f"{path} holds no DICOM file; write one with `segment --format rtstruct`."
            )
        found += [entry.file for entry in entries if entry.header]
    return found


def require_stored(receipts: Sequence[Receipt], destination: Destination) -> None:
    if failed := [receipt for receipt in receipts if not receipt.stored]:
        raise UQViewerError(
            f"{destination.title} did not store {len(failed)} of {counted(len(receipts), 'file')}: "
            f"{failed[0].answer}; mend that and send again."
        )


def echo(destination: Destination, own_title: str, certificates: Certificates | None) -> None:
    """Raises unless the destination answers a C-ECHO with success."""
    association = _associate([build_context(VERIFICATION)], destination, own_title, certificates)
    if not association.is_established:
        raise UQViewerError(f"{destination.title} is there, but does not take C-ECHO.")
    try:
        answer = association.send_c_echo()
    except RuntimeError:
        answer = Dataset()
    finally:
        association.release()
    if answer.get("Status") != 0:
        raise UQViewerError(f"{destination.title} is there, but did not answer the C-ECHO.")


def send(
    files: Sequence[File],
    destination: Destination,
    own_title: str,
    certificates: Certificates | None = None,
    may_start: Callable[[], bool] = lambda: True,
) -> list[Receipt]:
    """One receipt for each file. Raises Unreachable if no connection comes about.

    `may_start` is asked once the connection stands. If it says no, there are no receipts.
    """
    pairs = dict.fromkeys(pair for file in files for pair in _contexts(file))
    if len(pairs) > MAX_CONTEXTS:
        raise UQViewerError("These files are of too many kinds to send at once; send fewer.")
    contexts = [build_context(class_uid, syntax) for class_uid, syntax in pairs]
    association = _associate(contexts, destination, own_title, certificates)
    receipts: list[Receipt] = []
    try:
        if not may_start():
            association.release()
            return []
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


def _associate(
    contexts: list[PresentationContext],
    destination: Destination,
    own_title: str,
    certificates: Certificates | None,
) -> Association:
    """It is established, unless the destination takes none of the contexts."""
    entity = AE(own_title)
    entity.connection_timeout = entity.acse_timeout = CONNECT_SECONDS
    entity.dimse_timeout = entity.network_timeout = ANSWER_SECONDS
    tls, tls_faults, connected = None, list[ssl.SSLError](), list[object]()
    if destination.tls:
        context = tls_context(certificates, server=False)
        context.sslsocket_class = _socket_that_notes(tls_faults)
        tls = context, destination.certificate_name or destination.host
    try:
        association = entity.associate(
            destination.host,
            destination.port,
            contexts,
            destination.ae_title,
            tls_args=tls,
            evt_handlers=[(evt.EVT_CONN_OPEN, connected.append)],
        )
    except (OSError, UnicodeError) as error:
        raise Unreachable(f"Cannot reach {destination.title}; check its host name.") from error
    if association.is_established or association.rejected_contexts:
        return association
    if association.is_rejected:
        reason = getattr(association.acceptor.primitive, "reason_str", "no reason given")
        raise Unreachable(
            f"{destination.title} refused the connection ({reason}); check its AE title, and that "
            f"it accepts {own_title}."
        )
    if tls_faults:
        raise Unreachable(
            f"TLS with {destination.title} failed ({tls_reason(tls_faults[0])}); check that both "
            "ends use TLS, and trust each other's certificate."
        )
    if connected:
        hint = "that it trusts our certificate" if tls else "whether it needs TLS"
        raise Unreachable(
            f"{destination.title} took the connection and gave no DICOM answer; check its port, "
            f"and {hint}."
        )
    raise Unreachable(
        f"Cannot reach {destination.title}; check its address, and that it is listening."
    )


def _socket_that_notes(faults: list[ssl.SSLError]) -> type[ssl.SSLSocket]:
    """pynetdicom does not pass on why a handshake failed."""

    class NotingSocket(ssl.SSLSocket):
        def do_handshake(self, block: bool = False) -> None:
            try:
                super().do_handshake(block)
            except ssl.SSLError as error:
                faults.append(error)
                raise

    return NotingSocket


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
    status = f"{', '.join(filter(None, [category.lower(), meaning]))} (status {answer.Status:04X})"
    comment = printable(text(answer, "ErrorComment"))
    return Receipt(file.name, category in ("Success", "Warning"), status, comment)
