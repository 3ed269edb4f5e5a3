"""A DICOM storage service that hands on each series once it is whole."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pydicom.uid import AllTransferSyntaxes, ExplicitVRLittleEndian
from pynetdicom import AE, AllStoragePresentationContexts, evt
from pynetdicom.events import Event

from uqviewer.errors import UQViewerError, os_reason
from uqviewer.exchange.arrivals import Arrival, Notice, Sorter
from uqviewer.exchange.inbox import Inbox
from uqviewer.imaging.counting import printable
from uqviewer.networks.settings import InputSettings
from uqviewer.settings import Site, data_folder

VERIFICATION = "1.2.840.10008.1.1"
SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000
MAX_OBJECT_BYTES = 2**30
# Offered a choice, a sender should keep its value representations, and never compress with loss.
SYNTAXES = list(dict.fromkeys([ExplicitVRLittleEndian, *AllTransferSyntaxes]))
POLL_SECONDS = 0.1


class Receiver:
    """Listens from when it is made until `close`. `report` is called on other threads."""

    def __init__(
        self, site: Site, wanted: InputSettings, report: Callable[[Arrival | Notice], None]
    ) -> None:
        self.site, settings = site, site.receive
        # To pynetdicom an empty list means everybody.
        if not settings.accept:
            raise UQViewerError(
                "No sender is allowed yet; list the AE titles that may send, with --accept or in "
                "the site settings."
            )
        self.inbox = Inbox(settings.inbox or data_folder() / "inbox", settings.quiet_seconds)
        self._report, self.sorter = report, Sorter(wanted)
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._unstored_bytes: dict[object, int] = {}
        self._refused_any: set[object] = set()
        self._entity = entity = AE(site.ae_title)
        entity.require_calling_aet, entity.require_called_aet = list(settings.accept), True
        entity.maximum_pdu_size = 2**17
        entity.add_supported_context(VERIFICATION)
        for context in AllStoragePresentationContexts:
            entity.add_supported_context(str(context.abstract_syntax), SYNTAXES)
        handlers: list[Any] = [
            (evt.EVT_C_STORE, self._store),
            (evt.EVT_DATA_RECV, self._limit_size),
            (evt.EVT_DATA_SENT, _hurry),
            (evt.EVT_REJECTED, self._rejected),
            (evt.EVT_RELEASED, self._ended),
            (evt.EVT_ABORTED, self._ended),
        ]
        try:
            self.inbox.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise UQViewerError(
                f"Cannot make the inbox {self.inbox.folder} ({os_reason(error)}); choose another."
            ) from error
        try:
            address = settings.host, settings.port
            server = entity.start_server(address, block=False, evt_handlers=handlers)
        except OSError as error:
            raise UQViewerError(
                f"Cannot listen on {settings.host}:{settings.port} ({os_reason(error)}); "
                "choose another address or port."
            ) from error
        self.port = int(server.server_address[1]) if server else settings.port
        self.title = f"{site.ae_title}@{settings.host}:{self.port}"
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    def close(self) -> None:
        self._closing.set()
        self._entity.shutdown()
        self._watcher.join()

    def _store(self, event: Event) -> int:
        self._unstored_bytes.pop(event.assoc, None)
        try:
            folder, header = self.inbox.write(event.encoded_dataset())
        except (UQViewerError, OSError, ValueError) as error:
            if event.assoc not in self._refused_any:
                self._refused_any.add(event.assoc)
                cause = os_reason(error) if isinstance(error, OSError) else str(error).rstrip(".")
                self._report(Notice(f"An image was refused ({cause}).", is_fault=True))
            return CANNOT_UNDERSTAND if isinstance(error, ValueError) else OUT_OF_RESOURCES
        with self._lock:
            self.inbox.note(folder, header, event.assoc)
        return SUCCESS

    def _limit_size(self, event: Event) -> None:
        """An object is held in memory until all of it has come."""
        held = self._unstored_bytes.get(event.assoc, 0) + len(event.data)
        if event.assoc.is_established:
            self._unstored_bytes[event.assoc] = held
        if held - len(event.data) <= MAX_OBJECT_BYTES < held:
            self._report(Notice("An object over 1 GiB was refused; send single images.", True))
            threading.Thread(target=event.assoc.abort, daemon=True).start()

    def _rejected(self, event: Event) -> None:
        request: Any = event.assoc.requestor.primitive
        caller, called = printable(request.calling_ae_title), printable(request.called_ae_title)
        self._report(
            Notice(f"Refused {caller}, which called {called}; check both AE titles.", is_fault=True)
        )

    def _ended(self, event: Event) -> None:
        cleanly = event.event is evt.EVT_RELEASED and event.assoc not in self._refused_any
        self._unstored_bytes.pop(event.assoc, None)
        self._refused_any.discard(event.assoc)
        with self._lock:
            self.inbox.ended(event.assoc, cleanly)

    def _watch(self) -> None:
        while not self._closing.wait(POLL_SECONDS):
            with self._lock:
                settled = self.inbox.take_settled()
            for incoming in settled:
                try:
                    outcomes = list(self.sorter.sort(incoming))
                except Exception as error:
                    # Later series must still be heard of. The error's text could name a patient.
                    fault = f"{incoming.folder} cannot be read ({type(error).__name__})"
                    outcomes = [Notice(f"{fault}; send the series again.", is_fault=True)]
                for outcome in outcomes:
                    self._report(outcome)


def _hurry(event: Event) -> None:
    """Many senders wait for TCP's acknowledgement, which Linux would delay by 40 ms an image."""
    line = event.assoc.dul.socket
    if line and line.socket and hasattr(socket, "TCP_QUICKACK"):
        with suppress(OSError):
            line.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
