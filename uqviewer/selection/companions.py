"""Finding, in a scan's study, the further contrasts that a model reads."""

import re
from collections.abc import Sequence
from dataclasses import replace

from uqviewer.errors import UQViewerError
from uqviewer.formats.series import Series, Study
from uqviewer.imaging.scan import Scan
from uqviewer.networks.settings import InputSettings
from uqviewer.selection.suitability import ChoiceNeeded


class CompanionMissing(UQViewerError):
    """The study lacks a contrast that the model reads."""


def load_scan(
    study: Study, series: Series, wanted: InputSettings, ids: Sequence[str | int] = ()
) -> Scan:
    """The series, with the companions that have these ids or else with those that are found."""
    companions = find_companions(study, series, wanted, ids)
    return replace(series.load(), companions=tuple(each.load() for each in companions))


def find_companions(
    study: Study, series: Series, wanted: InputSettings, ids: Sequence[str | int] = ()
) -> list[Series]:
    if ids:
        if len(ids) != len(wanted.companions):
            reads = " and ".join(wanted.companions) or "no other series"
            raise UQViewerError(f"The model reads {reads}; give one --companion for each.")
        chosen = [study.find(id) for id in ids]
        if not all(_belongs(each, series) for each in chosen):
            raise UQViewerError(
                "A companion is of another patient or frame of reference than the scan; "
                "choose one from the same session."
            )
        return chosen
    channels = next((each.parts for each in study.series if series in each.parts), ())
    if not series.is_dicom and len(channels) == 1 + len(wanted.companions):
        return [channel for channel in channels if channel is not series]
    return [_only(study, series, contrast) for contrast in wanted.companions]


def _only(study: Study, series: Series, contrast: str) -> Series:
    def has_contrast(volume: Series) -> bool:
        # Only its name tells what a NIfTI file shows.
        named = re.findall("[a-z0-9]+", volume.identity.description.lower())
        return contrast.lower() in (
            [volume.acquisition.contrast.lower()] if volume.is_dicom else named
        )

    found = [
        v for v in study.volumes if v is not series and _belongs(v, series) and has_contrast(v)
    ]
    if not found:
        raise CompanionMissing(
            f"The model also reads {contrast}, and this session has no such series; open the "
            "whole study's folder, or name the series with --companion."
        )
    if len(found) > 1:
        question = f"{len(found)} series could be the {contrast} that the model also reads"
        raise ChoiceNeeded(question, found, "--companion")
    return found[0]


def _belongs(volume: Series, series: Series) -> bool:
    same_patient = volume.identity.patient == series.identity.patient
    return same_patient and volume.frame_uid == series.frame_uid
