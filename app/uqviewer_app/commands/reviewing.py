"""The commands that open the window, and the one for stored reviews."""

from argparse import Namespace
from pathlib import Path

from uqviewer.errors import UQViewerError
from uqviewer_app.commands.options import PATH_HELP, AddCommand, add_inference, add_series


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

    command = add("reviews", help="list the stored reviews, or delete one")
    command.add_argument("--delete", metavar="ID", help="a review's id from the list")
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
    from uqviewer.review.store.store import SHORT_KEY, Store
    from uqviewer_app import wording

    store = Store()
    if options.delete is not None:
        store.delete(key := store.find(options.delete))
        print(f"Deleted the review {key[:SHORT_KEY]}.")
        return
    rows = [[each.key[:SHORT_KEY], *wording.review_cells(each)] for each in store.summaries()]
    if not rows:
        print(f"There are no stored reviews in {store.database.path.parent}.")
        return
    rows.insert(0, ["Review", *wording.REVIEW_HEADINGS])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
