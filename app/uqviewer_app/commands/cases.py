"""Checking labelled scans before hours are spent on them."""

from argparse import Namespace
from collections import Counter

from uqviewer.errors import UQViewerError
from uqviewer.imaging.counting import counted
from uqviewer_app.case_options import add_cases, cases_of
from uqviewer_app.commands.options import AddCommand, add_model


def declare(add: AddCommand) -> None:
    command = add("cases", help="list and check labelled scans, as a model would read them")
    add_cases(command)
    add_model(command)
    command.set_defaults(run=check_cases)


def check_cases(options: Namespace) -> None:
    from uqviewer.networks.folder import open_model

    settings = open_model(options.model).settings
    cases, faults = cases_of(options), 0
    for case in cases:
        try:
            scan, labels = case.load(settings.structures, settings.input)
            found = ", ".join(
                f"{structure.name} {(labels == value).sum() * scan.grid.voxel_ml:.1f} ml"
                for value, structure in enumerate(settings.structures, start=1)
            )
        except UQViewerError as error:
            found, faults = str(error), faults + 1
        print("".join(filter(str.isprintable, f"{case.name}  {case.split}  {found}")), flush=True)
    splits = ", ".join(f"{n} {split}" for split, n in Counter(c.split for c in cases).items())
    print(f"{counted(len(cases), 'case')}: {splits}.")
    if faults:
        raise UQViewerError(f"{counted(faults, 'case')} cannot be used; see the lines above.")
