"""The network end of the DICOM storage service."""

import socket
import socketserver
import ssl
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pydicom import uid
from pynetdicom import AE, AllStoragePresentationContexts, build_context, evt
from pynetdicom.association import Association
from pynetdicom.events import Event
from pynetdicom.pdu_primitives import A_RELEASE
from pynetdicom.transport import ThreadedAssociationServer

from uqviewer.errors import UQViewerError, os_reason
from uqviewer.exchange.intake import Connection, Intake
from uqviewer.exchange.sending import VERIFICATION
from uqviewer.exchange.service_log import Notice, explained
from uqviewer.exchange.tls import tls_context, tls_reason
from uqviewer.settings import Site

SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000
MAX_OBJECT_BYTES = 2**30
MAX_ASSOCIATIONS = 10
HANDSHAKE_SECONDS = 30
# Some senders keep one association open between patients.
LONGEST_SILENCE_SECONDS = 3600
STORAGE_CLASSES = frozenset(each.abstract_syntax for each in AllStoragePresentationContexts)
#: In order of preference. A sender should keep its value representations, and lose nothing.
LOSSLESS_SYNTAXES = (
    uid.ExplicitVRLittleEndian,
    *uid.UncompressedTransferSyntaxes,
    uid.JPEGLosslessSV1,
    uid.JPEGLossless,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.RLELossless,
    uid.HTJ2KLossless,
    uid.HTJ2KLosslessRPCL,
    uid.JPEG2000MCLossless,
)
SYNTAXES = list(dict.fromkeys([*LOSSLESS_SYNTAXES, *uid.AllTransferSyntaxes]))
# The source and the reason in a rejection (PS3.8, table 9-21).
UNKNOWN_CALLER, UNKNOWN_CALLED, TOO_MANY = (1, 3), (1, 7), (3, 2)


class Receiver:
    """Listens from when it is made until `close`. `report` is called on other threads."""

    def __init__(self, site: Site, intake: Intake, report: Callable[[Notice], None]) -> None:
        settings, self._intake, self._report = site.receive, intake, report
        # To pynetdicom an empty list means everybody.
        if not settings.accept:
            raise UQViewerError(
                "No sender is allowed yet; list the AE titles that may send, with --accept or in "
                "the site settings."
            )
        self._connections: dict[Association, Connection] = {}
        self._entity = entity = AE(site.ae_title)
        entity.require_calling_aet, entity.require_called_aet = list(settings.accept), True
        entity.maximum_pdu_size, entity.maximum_associations = 2**17, MAX_ASSOCIATIONS
        entity.network_timeout = LONGEST_SILENCE_SECONDS
        entity.add_supported_context(VERIFICATION)
        handlers: list[Any] = [
            (evt.EVT_REQUESTED, _support_requested_classes),
            (evt.EVT_REJECTED, self._rejected),
            (evt.EVT_ACCEPTED, self._accepted),
            (evt.EVT_C_ECHO, self._echo),
            (evt.EVT_C_STORE, self._store),
            (evt.EVT_DATA_RECV, self._count_bytes),
            (evt.EVT_DATA_SENT, _hurry),
            (evt.EVT_ACSE_RECV, self._note_release),
            (evt.EVT_ABORTED, lambda event: self._end(event.assoc, released=False)),
        ]
        tls = tls_context(site.tls, server=True) if settings.tls else None
        try:
            self._server = entity.make_server(
                (settings.host, settings.port), evt_handlers=handlers, server_class=_Server
            )
        except OSError as error:
            raise UQViewerError(
                f"Cannot listen on {settings.host}:{settings.port} ({os_reason(error)}); "
                "choose another address or port, unless a receiver is already running there."
            ) from error
        assert isinstance(self._server, _Server)
        self._server.tls, self._server.report = tls, report
        self.port = int(self._server.server_address[1])
        self.title = f"{site.ae_title}@{settings.host}:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True).start()

    def end_dead_connections(self) -> None:
        """pynetdicom has no event for an association whose thread has failed."""
        for association in list(self._connections):
            if not association.is_alive():
                self._end(association, released=False)

    def close(self) -> None:
        self._server.shutdown()
        for association in self._entity.active_associations:
            # An abort would wait for ever behind a message that has only half come.
            if (line := association.dul.socket) and line.socket:
                with suppress(OSError):
                    socket.socket.shutdown(line.socket, socket.SHUT_RDWR)
            association.join(1)

    def _accepted(self, event: Event) -> None:
        classes = {each.abstract_syntax for each in event.assoc.accepted_contexts}
        self._connections[event.assoc] = Connection(_sender(event), bool(classes & STORAGE_CLASSES))

    def _echo(self, event: Event) -> int:
        self._report(Notice("Answered a C-ECHO.", sender=_sender(event)))
        if connection := self._connections.get(event.assoc):
            connection.pending_bytes = 0
        return SUCCESS

    def _store(self, event: Event) -> int:
        if not (connection := self._connections.get(event.assoc)):
            return OUT_OF_RESOURCES
        try:
            self._intake.store(connection, event.encoded_dataset())
        except Exception as error:
            if not connection.has_lost_files:
                cause = os_reason(error) if isinstance(error, OSError) else explained(error)
                cause = str(error) if isinstance(error, ValueError) else cause.rstrip(".")
                self._report(Notice(f"An image was refused ({cause}).", True, connection.sender))
            connection.has_lost_files = True
            return CANNOT_UNDERSTAND if isinstance(error, ValueError) else OUT_OF_RESOURCES
        finally:
            connection.last_heard, connection.pending_bytes = time.monotonic(), 0
        return SUCCESS

    def _count_bytes(self, event: Event) -> None:
        """An object is held in memory until all of it has come."""
        if not (connection := self._connections.get(event.assoc)):
            return
        before = connection.pending_bytes
        connection.pending_bytes += len(event.data)
        if before <= MAX_OBJECT_BYTES < connection.pending_bytes:
            text = "An object over 1 GiB was refused; send single images."
            self._report(Notice(text, True, connection.sender))
            threading.Thread(target=event.assoc.abort, daemon=True).start()

    def _rejected(self, event: Event) -> None:
        request: Any = event.assoc.requestor.primitive
        answer: Any = event.assoc.acceptor.primitive
        cause = (answer.result_source, answer.diagnostic)
        reason = {
            UNKNOWN_CALLER: "its AE title is not among those that may send",
            UNKNOWN_CALLED: f"it called {request.called_ae_title}, not {self._entity.ae_title}",
            TOO_MANY: f"{MAX_ASSOCIATIONS} associations are open already, and no more are allowed",
        }.get(cause, answer.reason_str)
        text = f"Refused {request.calling_ae_title}, because {reason}."
        self._report(Notice(text, True, _sender(event)))
        if cause == TOO_MANY:
            self._intake.refused(_sender(event))

    def _note_release(self, event: Event) -> None:
        if isinstance(getattr(event, "primitive", None), A_RELEASE):
            self._end(event.assoc, released=True)

    def _end(self, association: Association, released: bool) -> None:
        if connection := self._connections.pop(association, None):
            try:
                self._intake.end(connection, released)
            except UQViewerError as error:
                self._report(Notice(str(error), True, connection.sender))


class _Server(ThreadedAssociationServer):
    daemon_threads = True
    request_queue_size = 64
    tls: ssl.SSLContext | None
    report: Callable[[Notice], None]

    def server_bind(self) -> None:
        assert self.socket
        # On Windows, pynetdicom's SO_REUSEADDR would let a second receiver share the port.
        if sys.platform == "win32":
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_EXCLUSIVEADDRUSE, 1)
        else:
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()

    def finish_request(self, request: Any, client_address: Any) -> None:
        """Runs on the connection's own thread, so a silent caller holds up nobody else."""
        _keep_alive(request)
        if self.tls:
            try:
                request.settimeout(HANDSHAKE_SECONDS)
                request = self.tls.wrap_socket(request, server_side=True)
                request.settimeout(None)
            except OSError as error:
                request.close()
                text = f"Refused a connection whose TLS handshake failed ({tls_reason(error)})."
                self.report(Notice(text, True, client_address[0]))
                return
        super().finish_request(request, client_address)

    def service_actions(self) -> None:
        """pynetdicom would collect garbage here, which stalls a window's process."""

    def shutdown(self) -> None:
        # pynetdicom's own expects a server that it started itself.
        socketserver.BaseServer.shutdown(self)
        self.server_close()


def _sender(event: Event) -> str:
    request: Any = event.assoc.requestor.primitive
    return f"{request.calling_ae_title}@{event.assoc.requestor.address}"


def _support_requested_classes(event: Event) -> None:
    """Supporting every class beforehand would copy them all for each association."""
    request: Any = event.assoc.requestor.primitive
    asked = {each.abstract_syntax for each in request.presentation_context_definition_list}
    event.assoc.acceptor.supported_contexts = [
        build_context(VERIFICATION),
        *(build_context(each, list(SYNTAXES)) for each in asked & STORAGE_CLASSES),
    ]


def _keep_alive(line: socket.socket) -> None:
    """A pulled cable is then noticed in about 15 s, before its series counts as idle."""
    with suppress(OSError):
        line.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in (("TCP_KEEPIDLE", 5), ("TCP_KEEPINTVL", 2), ("TCP_KEEPCNT", 5)):
            if hasattr(socket, name):
                line.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


def _hurry(event: Event) -> None:
    """Many senders wait for TCP's acknowledgement, which Linux would delay by 40 ms an image."""
    line = event.assoc.dul.socket
    if line and line.socket and hasattr(socket, "TCP_QUICKACK"):
        with suppress(OSError):
            line.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
