"""Following the connections that bring each series, until it falls quiet. It knows no network."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from uqviewer.exchange import inbox
from uqviewer.exchange.inbox import Instance
from uqviewer.exchange.ledger import Arrival, Ledger, State, Transaction
from uqviewer.exchange.outbox import withdraw_forwarding
from uqviewer.exchange.service_log import Notice
from uqviewer.network_settings import Listener

# A series whose first images have not come is given this many quiet times to bring them.
PATIENCE = 5
# A sender that comes back within this many quiet times is slow, and not sending the series anew.
LONGEST_PAUSE = 10
ID_LENGTH = 12


@dataclass(eq=False)
class Connection:
    sender: str
    can_store: bool = True
    opened: float = field(default_factory=time.time)
    last_heard: float = field(default_factory=time.monotonic)
    #: How much has come of a message that has not been dealt with.
    pending_bytes: int = 0
    has_lost_files: bool = False
    #: By arrival, the names of the files that it has brought, with their instance numbers.
    files: dict[str, dict[str, int | None]] = field(default_factory=lambda: defaultdict(dict))
    _uids_in_slot: dict[tuple[str, str], list[str]] = field(default_factory=dict)

    def name_for(self, arrival_id: str, instance: Instance) -> str:
        """Images that one connection brings under different UIDs never share a slot."""
        uids = self._uids_in_slot.setdefault((arrival_id, instance.slot), [])
        if instance.uid_hash not in uids:
            uids.append(instance.uid_hash)
        repeat = uids.index(instance.uid_hash)
        slot = inbox.hashed(instance.slot, repeat) if repeat else instance.slot
        return inbox.file_name(slot, instance.uid_hash)


@dataclass(eq=False)
class _Incoming:
    """A series that has had files lately."""

    sender: str
    open_connections: set[Connection] = field(default_factory=set)
    connection_count: int = 0
    last_heard: float = 0.0
    #: The longest that its sender has stayed away between two connections.
    pause_seconds: float = 0.0
    has_first_image: bool = False
    is_quiet: bool = False


class Intake:
    """Any thread may call this. The ledger hears of a series before any file of it is written."""

    def __init__(
        self,
        ledger: Ledger,
        settings: Listener,
        folder: Path,
        station: str,
        owner: str,
        report: Callable[[Notice], None],
    ) -> None:
        self._ledger, self._settings, self._folder = ledger, settings, folder
        self._station, self._owner, self._report = station, owner, report
        self._incoming: dict[str, _Incoming] = {}
        self._lock, self._started = threading.Lock(), time.time()

    def store(self, connection: Connection, content: bytes) -> None:
        """Returns once the file is on the disk. Raises ValueError if it is no DICOM object."""
        instance = Instance.of(content)
        folder = instance.folder_in(self._folder)
        id = inbox.hashed(str(folder))[:ID_LENGTH]
        with self._lock:
            incoming = self._incoming.setdefault(id, _Incoming(connection.sender))
            if connection not in incoming.open_connections or incoming.is_quiet:
                self._begin(id, incoming, connection, instance)
            incoming.has_first_image |= (instance.number or 0) <= 1
        name = connection.name_for(id, instance)
        inbox.write(folder, name, content)
        with self._lock:
            connection.files[id][name] = instance.number

    def end(self, connection: Connection, released: bool) -> None:
        """Called before a release is answered, so that no sender is wrongly told all is well."""
        is_normal = released and not connection.has_lost_files
        with self._lock:
            carried = {
                id: incoming
                for id, incoming in self._incoming.items()
                if connection in incoming.open_connections
            }
            for incoming in carried.values():
                incoming.open_connections.remove(connection)
                incoming.last_heard = time.monotonic()
            if is_normal and carried:
                with self._ledger.writing() as ledger:
                    for id in carried:
                        self._confirm(ledger, id, connection)
            elif not is_normal and connection.can_store and not any(connection.files.values()):
                self._note_loss(connection.sender, overlapping=time.time() - connection.opened)

    def refused(self, sender: str) -> None:
        """A sender's connection was turned away, perhaps with its share of a series."""
        with self._lock:
            self._note_loss(sender, overlapping=0)

    def resume(self, arrival: Arrival) -> None:
        """Take over from a receiver that stopped, and give the sender time to go on."""
        with self._lock, self._ledger.writing() as ledger:
            current = ledger.arrival(arrival.id)
            if not current or current.owner != arrival.owner:
                return
            # A sender that uses many connections may have found nobody listening.
            was_in_parts = current.largest_part < inbox.count_slots(current.folder)
            lost_at = self._started if was_in_parts else current.lost_connection_at
            ledger.put(current.changed(owner=self._owner, lost_connection_at=lost_at))
            self._incoming.setdefault(
                arrival.id, _Incoming(arrival.sender, last_heard=time.monotonic())
            ).has_first_image = True

    def take_if_quiet(self, id: str) -> Arrival | None:
        """The arrival as it stands, if no more is expected. A later file raises its revision."""
        with self._lock:
            incoming = self._incoming.get(id)
            if incoming and not incoming.is_quiet:
                if not self._has_fallen_quiet(incoming):
                    return None
                if incoming.open_connections:
                    self._confirm_while_open(id, incoming)
                incoming.is_quiet = True
            with self._ledger.reading() as ledger:
                return ledger.arrival(id)

    def forget_finished(self) -> None:
        limit = time.monotonic() - LONGEST_PAUSE * self._settings.quiet_seconds
        with self._lock:
            self._incoming = {
                id: each
                for id, each in self._incoming.items()
                if not each.is_quiet or each.open_connections or each.last_heard > limit
            }

    def _begin(
        self, id: str, incoming: _Incoming, connection: Connection, instance: Instance
    ) -> None:
        now = time.time()
        with self._ledger.writing() as ledger:
            earlier = ledger.arrival(id)
            arrival = (earlier if earlier and not earlier.is_purged else None) or Arrival(
                id=id,
                identity=instance.identity,
                first_received=now,
                last_received=now,
                folder=instance.folder_in(self._folder),
            )
            arrival = arrival.changed(
                state=State.RECEIVED,
                reason="",
                identity=instance.identity,
                series_number=instance.series_number,
                modality=instance.modality,
                sender=connection.sender,
                last_received=now,
                station=self._station,
                owner=self._owner,
                revision=arrival.revision + 1,
                expected_images=instance.expected_images,
                is_usable=False,
                attempts=0,
            )
            ledger.put(arrival)
            withdraw_forwarding(ledger, arrival, "More files came for its series.")
        if incoming.is_quiet or not incoming.connection_count:
            text = f"{arrival.title} is arriving{' again' if earlier else ''}."
            self._report(Notice(text, sender=connection.sender))
        if incoming.last_heard and incoming.connection_count and not incoming.open_connections:
            away_seconds = time.monotonic() - incoming.last_heard
            if away_seconds <= LONGEST_PAUSE * self._settings.quiet_seconds:
                incoming.pause_seconds = max(incoming.pause_seconds, away_seconds)
        incoming.connection_count += connection not in incoming.open_connections
        incoming.open_connections.add(connection)
        incoming.sender, incoming.is_quiet = connection.sender, False

    def _confirm(self, ledger: Transaction, id: str, connection: Connection) -> None:
        if not (arrival := ledger.arrival(id)):
            return
        files = connection.files[id]
        ledger.confirm_images(id, files)
        changes: dict[str, object] = {"largest_part": max(arrival.largest_part, len(files))}
        if connection.opened > (arrival.lost_connection_at or 0):
            changes["lost_connection_at"] = None
        if 0 < arrival.unreleased_images <= len(files):
            changes["unreleased_images"] = 0
            # It was taken up while this connection was open, and is now judged anew.
            if arrival.state in (State.RECEIVED, State.KEPT, State.HELD, State.CONTOURED):
                changes |= {"state": State.RECEIVED, "revision": arrival.revision + 1}
        ledger.put(arrival.changed(**changes))

    def _confirm_while_open(self, id: str, incoming: _Incoming) -> None:
        with self._ledger.writing() as ledger:
            files: dict[str, int | None] = {}
            for connection in incoming.open_connections:
                if not connection.has_lost_files:
                    files |= connection.files[id]
            ledger.confirm_images(id, files)
            if arrival := ledger.arrival(id):
                most = max(len(each.files[id]) for each in incoming.open_connections)
                ledger.put(arrival.changed(unreleased_images=most))

    def _note_loss(self, sender: str, overlapping: float) -> None:
        """A connection ended badly before it showed which series it was for.

        It may have been for any that its sender was sending in parts, or in the last
        `overlapping` seconds.
        """
        since = time.monotonic() - overlapping
        suspects = [
            id
            for id, each in self._incoming.items()
            if each.sender == sender
            and not each.is_quiet
            and (
                each.connection_count > 1
                or (overlapping and (each.open_connections or each.last_heard > since))
            )
        ]
        if suspects:
            with self._ledger.writing() as ledger:
                for arrival in filter(None, map(ledger.arrival, suspects)):
                    ledger.put(arrival.changed(lost_connection_at=time.time()))

    def _has_fallen_quiet(self, incoming: _Incoming) -> bool:
        now, settings = time.monotonic(), self._settings
        needed_seconds = settings.quiet_seconds * (1 if incoming.has_first_image else PATIENCE)
        needed_seconds = max(needed_seconds, 2 * incoming.pause_seconds)
        idle_seconds = max(needed_seconds, settings.idle_seconds)
        return now - incoming.last_heard >= needed_seconds and all(
            not each.pending_bytes and now - each.last_heard >= idle_seconds
            for each in incoming.open_connections
        )
