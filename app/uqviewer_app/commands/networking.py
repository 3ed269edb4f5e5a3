"""Receiving scans and sending results over the DICOM network."""

import os
import signal
import sys
from argparse import Namespace
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from uqviewer.errors import UQViewerError
from uqviewer_app.commands.contouring import account_of, add_result, add_site, segmenter_for
from uqviewer_app.commands.options import AddCommand

if TYPE_CHECKING:
    from uqviewer.api import Segmenter
    from uqviewer.exchange.arrivals import Arrival
    from uqviewer.network_settings import Destination
    from uqviewer.settings import Site

TO_HELP = "a destination of the site settings, or AE@HOST:PORT"


def declare(add: AddCommand) -> None:
    command = add("receive", help="accept scans over DICOM, and contour each as it arrives")
    command.add_argument(
        "--accept", action="append", metavar="AE", help="an AE title that may send; repeatable"
    )
    command.add_argument("--ae-title", metavar="AE", help="our own (default: UQVIEWER)")
    command.add_argument("--host", help="the address to listen on (default: 127.0.0.1)")
    command.add_argument("--port", type=int, help="default: 11112")
    command.add_argument("--inbox", type=Path, metavar="DIR", help="where images are kept")
    command.add_argument(
        "--quiet-seconds", type=float, metavar="S", help="silence that ends a series (default: 3)"
    )
    command.add_argument("--to", metavar="DEST", help=f"send each result, unreviewed, to {TO_HELP}")
    command.add_argument("--once", action="store_true", help="stop after the first result")
    add_result(command, formats="nifti,rtstruct")
    command.set_defaults(run=receive)

    command = add("send", help="send DICOM files, such as a result's, to another system")
    command.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="files or folders")
    command.add_argument("--to", metavar="DEST", help=TO_HELP)
    command.add_argument("--ae-title", metavar="AE", help="our own (default: UQVIEWER)")
    add_site(command)
    command.set_defaults(run=send)


def send(options: Namespace) -> None:
    site = _site(options)
    _deliver(options.paths, site.destination(options.to), site)


def receive(options: Namespace) -> None:
    from uqviewer.exchange.arrivals import Notice
    from uqviewer.exchange.receiving import Receiver
    from uqviewer.formats.kinds import Format
    from uqviewer.formats.output import require_room

    require_room(options.out, [], overwrite=False)
    options.format = [Format.named(name) for name in options.format or ["rtstruct"]]
    site, segmenter = _site(options), segmenter_for(options)
    destination = site.destination(options.to) if options.to else None
    if destination and set(options.format) == {Format.NIFTI}:
        raise UQViewerError("Only DICOM can be sent; add rtstruct or seg to --format.")
    heard: SimpleQueue[Arrival | Notice] = SimpleQueue()
    # A service manager stops a program with SIGTERM.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with closing(Receiver(site, segmenter.model.settings.input, heard.put)) as receiver:
        segmenter.predictor  # noqa: B018 (loaded now, so that the first scan need not wait)
        print(f"Listening as {receiver.title}; images go to {receiver.inbox.folder}.", flush=True)
        while True:
            # On Windows, Ctrl+C does not end a wait that has no timeout.
            with suppress(Empty):
                news = heard.get(timeout=1)
                if isinstance(news, Notice):
                    print(news.text, file=sys.stderr if news.is_fault else sys.stdout, flush=True)
                    continue
                try:
                    if _contour(news, segmenter, site, destination, options) and options.once:
                        return
                except (UQViewerError, MemoryError) as error:
                    if options.once:
                        raise
                    reason = str(error) if isinstance(error, UQViewerError) else "Out of memory."
                    print(f"Series {news.series.id}: {reason}", file=sys.stderr, flush=True)


def _contour(
    arrival: "Arrival",
    segmenter: "Segmenter",
    site: "Site",
    destination: "Destination | None",
    options: Namespace,
) -> bool:
    """Returns whether there is a result."""
    from uqviewer.exchange.sending import reason_to_hold
    from uqviewer.formats.output import safe_name
    from uqviewer.selection.companions import load_scan

    result = segmenter.segment(
        load_scan(arrival.study, arrival.series, segmenter.model.settings.input)
    )
    if arrival.is_outdated:
        print(f"More images came for series {arrival.series.id}; waiting for the rest.", flush=True)
        return False
    # Folder names reach the log, so they name no patient.
    stem = f"{arrival.study.path.name[:8]}-series-{safe_name(arrival.series.id)}"
    places = (options.out / (stem if n == 1 else f"{stem}-again-{n}") for n in count(1))
    folder = next(place for place in places if not os.path.lexists(place))
    result.save(folder, formats=options.format, maps=options.maps, site=site)
    print(
        f"Series {arrival.series.id} is contoured in {folder}.",
        account_of(result),
        sep="\n",
        flush=True,
    )
    if destination:
        if reason := reason_to_hold(result.prediction, result.assessment.verdict):
            raise UQViewerError(
                f"The result was not sent, because {reason}, as when a series lacks slices; "
                f"review it, or pass it on with `uqviewer send {folder}`."
            )
        _deliver([folder], destination, site)
    return True


def _deliver(paths: list[Path], destination: "Destination", site: "Site") -> None:
    from uqviewer.exchange import sending
    from uqviewer.imaging.counting import counted, printable

    receipts = sending.send(sending.dicom_files(paths), destination, site.ae_title)
    for receipt in receipts:
        print(f"{printable(receipt.name)}: {receipt.status}", flush=True)
    if failed := [receipt for receipt in receipts if not receipt.stored]:
        raise UQViewerError(
            f"{destination.title} did not store {len(failed)} of {counted(len(receipts), 'file')}: "
            f"{failed[0].status}; mend that and send again."
        )


def _site(options: Namespace) -> "Site":
    """The site's settings, with those of the command line in their place."""
    from uqviewer.network_settings import Listener
    from uqviewer.settings import open_site

    site = open_site(options.site)
    given = {key: value for key, value in vars(options).items() if value is not None}
    listener = {key: given[key] for key in Listener.model_fields if key in given}
    return site.edited(
        ae_title=given.get("ae_title", site.ae_title), receive={**dict(site.receive), **listener}
    )
