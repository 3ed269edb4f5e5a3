"""When a receiver that is to stop after one result may do so, and whether that went well."""

import time

from uqviewer.errors import UQViewerError
from uqviewer.exchange.ledger import Arrival, Ledger, State
from uqviewer.exchange.service_log import Notice
from uqviewer.workflows.arrival_progress import Contoured, SetAside

POLL_SECONDS = 0.05


class FirstResult:
    def __init__(self) -> None:
        self.arrival: Arrival | None = None

    def hear(self, notice: Notice) -> None:
        if self.arrival or not isinstance(notice, Contoured | SetAside):
            return
        arrival = notice.arrival
        # A series that may lack slices can still be completed.
        is_final = isinstance(notice, Contoured) and not (
            arrival.state is State.HELD and arrival.doubt
        )
        if is_final or arrival.state is State.FAILED:
            self.arrival = arrival

    def wait(self) -> None:
        """For the first attempt at sending it. Raises if it failed, was held or was not stored."""
        arrival = self.arrival
        while arrival and arrival.state is State.SENDING and not arrival.reason:
            time.sleep(POLL_SECONDS)
            with Ledger().reading() as ledger:
                arrival = ledger.arrival(arrival.id)
        if arrival and arrival.state not in (State.CONTOURED, State.SENT):
            raise UQViewerError(f"{arrival.title} is not done: {arrival.reason or arrival.state}")
