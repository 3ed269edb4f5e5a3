"""The commands that open the window, and the one for stored reviews."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from uqviewer.errors import UQViewerError
from uqviewer_app.commands.options import PATH_HELP, AddCommand, add_inference, add_series

if TYPE_CHECKING:
    from uqviewer.review.store.listing import Entry


def declare(add: AddCommand) -> None:
    command = add("open", help="open the window, on a study if given")
    command.add_argument("path", nargs="?", type=Path, metavar="PATH", help=PATH_HELP)
    add_series(command)
    add_inference(command)
    command.set_defaults(run=open_window)

    command = add("demo", help="open the window on a synthetic pelvis")
    command.add_argument(
        "--screenshot",
        type=Path,
        metavar="FILE",
        help="save a picture of the result and exit (with no display: demo.png)",
    )
    add_inference(command)
    command.set_defaults(run=demo)

    command = add("reviews", help="list the stored reviews, delete one, or share them")
    choice = command.add_mutually_exclusive_group()
    choice.add_argument("--delete", metavar="ID", help="a review's id from the list")
    choice.add_argument(
        "--share", metavar="GROUP", help="let the accounts in this group use the data folder"
    )
    choice.add_argument("--private", action="store_true", help="stop sharing the data folder")
    command.set_defaults(run=reviews)


def open_window(options: Namespace) -> None:
    from uqviewer_app.window.launch import has_screen, run_window, start_application

    application = start_application()
    if not has_screen(application):
        raise UQViewerError(
            "There is no display to open the window on, or Qt's system libraries are missing; "
            "check DISPLAY, or use `uqviewer segment PATH --out DIR`."
        )
    run_window(
        application,
        options,
        lambda files: files.open_path(options.path, options.series) if options.path else None,
    )


def demo(options: Namespace) -> None:
    from uqviewer_app.window.launch import has_screen, run_window, start_application

    application = start_application()
    screenshot = options.screenshot or (None if has_screen(application) else Path("demo.png"))
    run_window(application, options, lambda files: files.open_demo(), screenshot)
    if screenshot:
        print(f"Saved a picture of the window as {screenshot}.")


def reviews(options: Namespace) -> None:
    from uqviewer.review.store.access import share
    from uqviewer.review.store.store import SHORT_KEY, Store

    store = Store()
    if options.share is not None or options.private:
        share(store.folder, options.share)
        who = "its owner alone" if options.private else f"the accounts in {options.share}"
        print(f"{store.folder} can now be used by {who}.")
        return
    if options.delete is not None:
        store.delete(key := store.find(options.delete))
        print(f"Deleted the review {key[:SHORT_KEY]}.")
        return
    rows = [_cells(entry) for entry in store.entries(_print_upgrade)]
    if not rows:
        print(f"There are no stored reviews in {store.database.path.parent}.")
        return
    rows.insert(0, ["Review", "Patient", "ID", "Scan", "State", "Last changed"])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def _cells(entry: "Entry") -> list[str]:
    from uqviewer.imaging.counting import printable
    from uqviewer.review.store.store import SHORT_KEY
    from uqviewer_app.wording import moment

    description = entry.summary.description if entry.summary else ""
    scan = ", ".join(filter(None, (entry.acquired, description)))
    cells = entry.patient.name, entry.patient.id, scan, entry.state, moment(entry.changed)
    return [entry.key[:SHORT_KEY], *(printable(" ".join(cell.split())) for cell in cells)]


def _print_upgrade(done: int, total: int) -> None:
    if done % 50 == 0:
        print(f"Upgrading the stored reviews: {done:,} of {total:,} done.", file=sys.stderr)
