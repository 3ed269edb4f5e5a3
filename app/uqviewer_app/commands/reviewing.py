"""The commands that open the window."""

import os
import sys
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


def open_window(options: Namespace) -> None:
    if not _has_display():
        raise UQViewerError(
            "There is no display to open the window on; use `uqviewer segment PATH --out DIR`."
        )
    from uqviewer_app.window.launch import run_window

    run_window(
        options.model,
        options.profile,
        options.device,
        lambda files: files.open_path(options.path, options.series) if options.path else None,
    )


def demo(options: Namespace) -> None:
    screenshot = options.screenshot
    if not _has_display() or os.environ.get("QT_QPA_PLATFORM") == "offscreen":
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
        # Qt warns about each window feature that drawing without a screen lacks.
        os.environ.setdefault("QT_LOGGING_RULES", "default.warning=false")
        screenshot = screenshot or Path("demo.png")
    from uqviewer_app.window.launch import run_window

    run_window(
        options.model, options.profile, options.device, lambda files: files.open_demo(), screenshot
    )
    if screenshot:
        print(f"Saved a picture of the window as {screenshot}.")


def _has_display() -> bool:
    names = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    return not sys.platform.startswith("linux") or any(map(os.environ.get, names))
