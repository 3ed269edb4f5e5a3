"""The command line. Commands import what they need, so that each starts as fast as it can."""

import argparse
import atexit
import gc
import io
import logging
import os
import pkgutil
import sys
import warnings
from collections.abc import Sequence
from difflib import get_close_matches
from importlib import import_module
from importlib.metadata import version

from uqviewer.errors import UQViewerError
from uqviewer.formats.scratch import remove_stale
from uqviewer_app import commands

# Collecting garbage among torch's objects, while importing and again on leaving, would take a
# fifth of these commands' time.
BRIEF_COMMANDS = ("segment", "series", "convert")


def main(arguments: Sequence[str] | None = None) -> int:
    """Without `arguments`, the command is the whole process."""
    if arguments is None:
        arguments = sys.argv[1:]
        if isinstance(sys.stdout, io.TextIOWrapper):
            # Redirected output on Windows cannot hold every name.
            sys.stdout.reconfigure(errors="backslashreplace")
        if arguments and arguments[0] in BRIEF_COMMANDS:
            gc.disable()
            atexit.register(gc.freeze)
    options = _parse(list(arguments))
    # These libraries quote header values in their warnings, and patient data stays out of logs.
    warnings.filterwarnings("ignore", module="pydicom|nibabel")
    logging.getLogger("nibabel.global").disabled = True
    remove_stale()
    try:
        options.run(options)
        sys.stdout.flush()
    except UQViewerError as error:
        sys.stdout.flush()
        print(error, file=sys.stderr)
        return error.exit_status
    except MemoryError:
        print(
            "The computer ran out of memory; close other programs or crop the scan.",
            file=sys.stderr,
        )
        return 1
    except BrokenPipeError:
        # The reader, such as `head`, has left; Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    return 0


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="uqviewer",
        description="Review automatic prostate MR contours and their uncertainty. "
        "`uqviewer [PATH]` is short for `uqviewer open [PATH]`.",
        epilog="For research use; not a medical device.",
    )
    parser.add_argument("--version", action="version", version=version("uqviewer"))
    declared = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in pkgutil.iter_modules(commands.__path__):
        if module.name != "options":
            import_module(f"{commands.__name__}.{module.name}").declare(declared.add_parser)
    if not arguments or arguments[0] not in (*declared.choices, "-h", "--help", "--version"):
        meant = get_close_matches(arguments[0], declared.choices, 1) if arguments else []
        if meant and not os.path.lexists(arguments[0]):
            parser.exit(
                2, f"There is no command or path {arguments[0]}; did you mean {meant[0]}?\n"
            )
        arguments = ["open", *arguments]
    return parser.parse_args(arguments)
