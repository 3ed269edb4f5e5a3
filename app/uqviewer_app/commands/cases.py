"""Checking labelled scans before hours are spent on them."""

from argparse import Namespace
from collections import Counter
from pathlib import Path

from uqviewer.errors import UQViewerError
from uqviewer.imaging.counting import counted
from uqviewer_app.case_options import add_cases, cases_of
from uqviewer_app.commands.options import AddCommand, add_model


def declare(add: AddCommand) -> None:
    command = add("cases", help="list and check labelled scans, as a model would read them")
    add_cases(command)
    add_model(command)
    command.add_argument("--numbers", action="store_true", help="add the numbers that reports use")
    command.set_defaults(run=check_cases)

    command = add("practice", help="write synthetic cases on which to rehearse commissioning")
    command.add_argument("folder", type=Path, metavar="DIR", help="a new folder")
    command.set_defaults(run=practice)


def practice(options: Namespace) -> None:
    from uqviewer.workflows.practice import DICOM_FOLDER, write_practice_cases

    write_practice_cases(options.folder)
    print(f"Wrote synthetic cases to {options.folder}, with a DICOM series in {DICOM_FOLDER}.")


def check_cases(options: Namespace) -> None:
    from uqviewer.workflows.configuration import model_in_use

    settings = model_in_use(options.model, options.site)[0].settings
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
        line = f"Case {case.number}  " * options.numbers + f"{case.name}  {case.split}  {found}"
        print("".join(filter(str.isprintable, line)), flush=True)
    splits = ", ".join(f"{n} {split}" for split, n in Counter(c.split for c in cases).items())
    print(f"{counted(len(cases), 'case')}: {splits}.")
    if faults:
        raise UQViewerError(f"{counted(faults, 'case')} cannot be used; see the lines above.")
