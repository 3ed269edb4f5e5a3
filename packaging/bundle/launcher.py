"""Where the bundle starts, both as the application and as its worker process."""

import multiprocessing
import os
import sys

if __name__ == "__main__":
    # On Windows a program without a console has no standard streams, and libraries write to them.
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
            setattr(sys, name, os.fdopen(descriptor, "w" if descriptor else "r", encoding="utf-8"))
    multiprocessing.freeze_support()

    from uqviewer_app.cli import main

    sys.exit(main())
