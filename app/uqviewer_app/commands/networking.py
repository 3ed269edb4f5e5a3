"""Receiving scans and sending results over the DICOM network."""

import json
import signal
import sys
import threading
from argparse import Namespace
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from uqviewer_app.commands.contouring import account_of, add_result, add_site, segmenter_for
from uqviewer_app.commands.options import AddCommand

if TYPE_CHECKING:
    from uqviewer.exchange.service_log import Notice
    from uqviewer.settings import Site
    from uqviewer.workflows.arrival_results import Contourer
    from uqviewer.workflows.contouring import Segmenter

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

    command = add("echo", help="check that another system answers over DICOM (C-ECHO)")
    command.add_argument("--to", metavar="DEST", help=TO_HELP)
    command.add_argument("--ae-title", metavar="AE", help="our own (default: UQVIEWER)")
    add_site(command)
    command.set_defaults(run=echo)

    command = add("arrivals", help="list what has arrived over DICOM, or decide about one")
    choice = command.add_mutually_exclusive_group()
    choice.add_argument("--json", action="store_true", help="print JSON instead of a table")
    choice.add_argument(
        "--release", metavar="ID", help="take a held series as whole, or send its held result"
    )
    choice.add_argument("--retry", metavar="ID", help="start again on a failed or cancelled one")
    choice.add_argument("--cancel", metavar="ID", help="stop contouring or sending one")
    command.set_defaults(run=arrivals)


def send(options: Namespace) -> None:
    from uqviewer.imaging.counting import printable
    from uqviewer.workflows.send import send

    send(
        options.paths,
        options.to,
        site=_site(options),
        report=lambda receipt: print(f"{printable(receipt.name)}: {receipt.answer}", flush=True),
    )


def echo(options: Namespace) -> None:
    from uqviewer.exchange.sending import echo

    site = _site(options)
    destination = site.destination(options.to)
    echo(destination, site.ae_title, site.tls)
    print(f"{destination.title} answered.")


def receive(options: Namespace) -> None:
    from uqviewer.exchange.courier import Courier
    from uqviewer.exchange.outbox import Outbox
    from uqviewer.exchange.service_log import ServiceLog
    from uqviewer.workflows.arrival_results import ResultFolders
    from uqviewer.workflows.arrivals import ArrivalService
    from uqviewer.workflows.configuration import configure
    from uqviewer.workflows.first_result import FirstResult

    site, segmenter = _site(options), segmenter_for(options)
    destination = site.destination(options.to) if options.to else None
    outbox, first, is_listening = Outbox(), FirstResult(), threading.Event()

    def folders_for(segmenter: "Segmenter") -> ResultFolders:
        return ResultFolders(
            segmenter.configuration,
            segmenter.sampling,
            segmenter.segment,
            options.out,
            options.format or ["rtstruct"],
            options.maps,
        )

    def renewed(used: "Contourer") -> "Contourer":
        is_current = used.configuration == configure(options.model, options.profile, options.site)
        return used if is_current else folders_for(segmenter_for(options))

    def report(notice: "Notice") -> None:
        first.hear(notice)
        if is_listening.is_set():
            _print(notice)

    # A service manager stops a program with SIGTERM.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    service = ArrivalService(
        site,
        folders_for(segmenter),
        report,
        destination,
        queued=lambda: courier.wake(),
        renewed=renewed,
    )
    with closing(service):
        segmenter.predictor  # noqa: B018 (loaded now, so that the first scan need not wait)
        print(f"Listening as {service.receiver.title}; images go to {service.inbox}.", flush=True)
        is_listening.set()
        with closing(Courier(outbox, site, ServiceLog(outbox.ledger, report))) as courier:
            service.run(until=lambda: bool(options.once and first.arrival))
            first.wait()


def _print(notice: "Notice") -> None:
    from uqviewer.workflows.arrival_progress import Contoured

    lines = [notice.line]
    if isinstance(notice, Contoured) and notice.outcome and notice.outcome.result:
        lines.append(account_of(notice.outcome.result))
    # The log has it too, and a reader that has gone must not stop the service.
    with suppress(OSError):
        print(*lines, sep="\n", file=sys.stderr if notice.is_fault else sys.stdout, flush=True)


def arrivals(options: Namespace) -> None:
    from uqviewer.workflows import arrival_decisions as decisions
    from uqviewer.workflows.arrival_list import list_entries

    for decide in (decisions.release, decisions.retry, decisions.cancel):
        if (id := getattr(options, decide.__name__)) is not None:
            print(decide(id))
            return
    entries = list_entries()
    if options.json:
        print(json.dumps([entry.as_record() for entry in entries], indent=2))
    elif not entries:
        print("Nothing has arrived, and nothing is waiting to be sent.")
    else:
        rows = [["Id", "Time", "Sender", "What", "State", "Why"]]
        rows += [[e.id, e.time_text, e.sender, e.what, e.state, e.reason] for e in entries]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            print("  ".join(map(str.ljust, row, widths)).rstrip())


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
