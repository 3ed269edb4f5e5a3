"""An evaluation without its patients' names and paths, and the key that restores them."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from uqviewer.commissioning.cache import digest
from uqviewer.commissioning.summaries import Evaluation, ScanSummary, patients_of
from uqviewer.documents import Document
from uqviewer.errors import UQViewerError
from uqviewer.formats.output import staged
from uqviewer.settings import data_folder


class Source(Document):
    image: Path | None
    series: str
    contours: Path | None


class Key(Document):
    """Where each run's scan lies. It stays in this computer's data folder."""

    format_version: Literal[1]
    sources: tuple[Source, ...]


def without_identities(evaluation: Evaluation) -> Evaluation:
    """Cases and patients go by numbers. Of a list's columns, only those to group by are kept."""
    if evaluation.key:
        return evaluation
    patients = patients_of(evaluation.scans)
    numbers = {key: n for n, key in enumerate(dict.fromkeys(patients), start=1)}
    # An evaluation of format 1 has no case numbers.
    listed = dict.fromkeys(
        [s.name for s in evaluation.scans] + [f.name for f in evaluation.failures]
    )
    places = {name: n for n, name in enumerate(listed, start=1)}

    def renamed(scan: ScanSummary, patient_key: str) -> ScanSummary:
        name, patient = (
            f"Case {scan.number or places[scan.name]}",
            f"Patient {numbers[patient_key]}",
        )
        stand_ins = {"patient": patient, "case": name, "image": name, "label": name}
        columns = {
            column: stand_ins.get(column, scan.columns.get(column, ""))
            for column in evaluation.grouped_by
        }
        hidden = {"image": None, "series": "", "contours": None}
        return scan.changed(name=name, patient=patient, columns=columns, **hidden)

    return evaluation.changed(
        scans=list(map(renamed, evaluation.scans, patients)),
        failures=[
            each.changed(name=f"Case {each.number or places[each.name]}", message=each.cause)
            for each in evaluation.failures
        ],
        key=digest(_key_to(evaluation).model_dump_json()),
    )


def keep_key(evaluation: Evaluation) -> None:
    """So that the workbench can open the scans of the shared evaluation on this computer."""
    if not evaluation.key:
        path = _key_file(digest((key := _key_to(evaluation)).model_dump_json()))
        # The report is whole without it.
        with suppress(UQViewerError), staged(path.parent, overwrite=True) as scratch:
            key.write(scratch / path.name)


def with_sources(evaluation: Evaluation) -> Evaluation:
    """With the scans' paths again, if this computer has the key. Names stay hidden."""
    with suppress(UQViewerError, ValueError):
        pairs = zip(evaluation.scans, Key.read(_key_file(evaluation.key)).sources, strict=True)
        scans = [scan.changed(**dict(source)) for scan, source in pairs]
        return evaluation.changed(scans=scans, key="")
    return evaluation


def _key_to(evaluation: Evaluation) -> Key:
    sources = (
        Source(image=s.image, series=s.series, contours=s.contours) for s in evaluation.scans
    )
    return Key(format_version=1, sources=tuple(sources))


def _key_file(key: str) -> Path:
    return data_folder() / "report-keys" / f"{key}.json"
