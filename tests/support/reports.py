"""Running the commissioning commands, and reading their tables."""

import csv

from uqviewer_app.cli import main


def run(*arguments):
    return main(list(map(str, arguments)))


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
