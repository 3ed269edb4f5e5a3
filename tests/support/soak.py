"""`uqviewer receive` between dcmtk's storescu and storescp, with everything going wrong.

The series are tiny, and the network's prediction is a stand-in: this tests the service alone. The
seed fixes what happens to each series, and before which of them the receiver is killed or the
destination comes or goes. Where exactly a kill lands depends on the machine.
"""

import os
import random
import subprocess
import sys
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import cycle, islice
from typing import NamedTuple

import pydicom
from pydicom.uid import generate_uid

from tests.support.data import REPOSITORY
from tests.support.dicom import write_series
from tests.support.network import free_port, storescp, storescu
from tests.support.service import GRID, MODEL, VOXELS, referenced_images, wait_for
from uqviewer.exchange.ledger import Ledger, State, list_arrivals

SLICES, SENDERS = GRID.shape[0], 3
RELEASE, ABORT = (), ("--abort",)
#: Each gives a series' associations, from its files, the same under new UIDs, and a place to cut.
WHOLE = {
    "plain": lambda files, new, cut: [(files, RELEASE)],
    "duplicate": lambda files, new, cut: [(files, RELEASE), (files[::-1], RELEASE)],
    "duplicate with new UIDs": lambda files, new, cut: [(files, RELEASE), (new, RELEASE)],
    "aborted duplicate": lambda files, new, cut: [(files, RELEASE), (new[:cut], ABORT)],
    "abort, resend": lambda files, new, cut: [(files[:cut], ABORT), (files, RELEASE)],
    "abort, resend with new UIDs": lambda files, new, cut: [(files[:cut], ABORT), (new, RELEASE)],
    "counted, in two parts": lambda files, new, cut: [
        (files[:cut], RELEASE),
        (files[cut:], RELEASE),
    ],
}
PARTIAL = {
    "abort": lambda files, new, cut: [(files[:cut], ABORT)],
    "abort, resend two": lambda files, new, cut: [
        (files[:cut], ABORT),
        (files[cut - 1 : cut + 1], RELEASE),
    ],
    "one of two aborted": lambda files, new, cut: [(files[6:cut], ABORT), (files[:6], RELEASE)],
    "gap": lambda files, new, cut: [(files[:3] + files[4:], RELEASE)],
    "counted, short": lambda files, new, cut: [(files[:cut], RELEASE)],
}


class Tally(NamedTuple):
    whole: int
    partial: int
    kills: int
    outages: int
    files_at_destination: int
    #: By the way in which the series was sent. All of these should be empty.
    lost: Counter
    two_results: Counter
    partial_forwarded: Counter
    partial_unreported: Counter


def soak(folder, count, seed, kill_every, switch_every):
    chance, data = random.Random(seed), folder / "data"
    ways = list(islice(cycle([*WHOLE, *PARTIAL]), count))
    chance.shuffle(ways)
    way_of = {generate_uid(): way for way in ways}
    port, destination_port = free_port(), free_port()
    command = [sys.executable, "-m", "tests.support.service", "receive", "--model", MODEL]
    command += ["--out", folder / "out", "--port", str(port), "--quiet-seconds", "0.2"]
    command += ["--to", f"TPS@127.0.0.1:{destination_port}"]
    command += [f"--accept=SCANNER{n}" for n in range(SENDERS)]
    destination, receivers, kills, outages = ExitStack(), [], 0, 0

    def start_receiver():
        with (folder / "printed.txt").open("a") as printed:
            receivers.append(
                subprocess.Popen(
                    command,
                    cwd=REPOSITORY,
                    env=os.environ | {"UQVIEWER_DATA": str(data)},
                    stdout=printed,
                    stderr=printed,
                )
            )

    def start_destination():
        destination.enter_context(storescp(folder / "tps", "+uf", port=destination_port))

    def send(number, uid, cut):
        way = way_of[uid]
        tags = {"SeriesInstanceUID": uid, "PatientID": f"P{number}"}
        tags |= {"ImagesInAcquisition": SLICES} if way.startswith("counted") else {}
        files, new = (write_series(folder / f"{n}{number}", VOXELS, GRID, **tags) for n in "ab")
        for paths, ending in (WHOLE | PARTIAL)[way](files, new, cut):
            # As a scanner does, it tries again when the receiver is not there.
            deadline, caller = time.monotonic() + 300, f"SCANNER{number % SENDERS}"
            while storescu(port, "-R", *ending, *paths, caller=caller).returncode:
                assert time.monotonic() < deadline
                time.sleep(0.5)

    try:
        start_receiver()
        start_destination()
        is_up, sending = True, []
        with ThreadPoolExecutor(SENDERS) as senders:
            for number, uid in enumerate(way_of):
                if number >= SENDERS:
                    sending[number - SENDERS].result()
                sending.append(senders.submit(send, number, uid, chance.randint(7, SLICES - 2)))
                if number % kill_every == kill_every - 1:
                    time.sleep(chance.uniform(0, 0.6))
                    receivers[-1].kill()
                    receivers[-1].wait()
                    kills += 1
                    start_receiver()
                if number % switch_every == switch_every - 1:
                    (destination.close if is_up else start_destination)()
                    is_up, outages = not is_up, outages + is_up
            for each in sending:
                each.result()
        if not is_up:
            start_destination()

        def is_done():
            time.sleep(0.5)
            with Ledger(data).reading() as ledger:
                waiting = ledger.dispatches(State.SENDING)
                return not (waiting or ledger.arrivals(State.RECEIVED))

        wait_for(is_done)
    finally:
        destination.close()
        for receiver in receivers:
            receiver.kill()
            receiver.wait()
    return _tally(folder, way_of, kills, outages)


def _tally(folder, way_of, kills, outages):
    results, paths = defaultdict(dict), list((folder / "tps").iterdir())
    for path in paths:
        got = pydicom.dcmread(path, force=True)
        # The destination may be killed while it writes, and has then confirmed nothing.
        if "ApprovalStatus" in got:
            series_uid, images = referenced_images(got)
            results[series_uid][got.SOPInstanceUID] = len(images)
    states = {each.identity.series_uid: each.state for each in list_arrivals(folder / "data")}
    whole = [uid for uid, way in way_of.items() if way in WHOLE]
    partial = [uid for uid, way in way_of.items() if way in PARTIAL]

    def ways(uids):
        return Counter(way_of[uid] for uid in uids)

    return Tally(
        len(whole),
        len(partial),
        kills,
        outages,
        len(paths),
        lost=ways(uid for uid in whole if SLICES not in results[uid].values()),
        two_results=ways(uid for uid in way_of if len(results[uid]) > 1),
        partial_forwarded=ways(
            uid for uid in way_of if any(n < SLICES for n in results[uid].values())
        ),
        partial_unreported=ways(uid for uid in partial if states.get(uid) is not State.HELD),
    )
