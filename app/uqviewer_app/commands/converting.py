"""Converting a series to NIfTI, or contours from one format to another."""

from argparse import ArgumentTypeError, Namespace
from pathlib import Path

from uqviewer.errors import UQViewerError
from uqviewer_app.commands.contouring import add_site
from uqviewer_app.commands.options import AddCommand, add_model, add_series


def declare(add: AddCommand) -> None:
    command = add("convert", help="a series to NIfTI; or, with --image, contours between formats")
    command.add_argument("source", type=Path, metavar="SOURCE", help="images, or contours")
    command.add_argument("--out", type=Path, required=True, metavar="FILE")
    command.add_argument("--image", type=Path, metavar="PATH", help="the scan of the contours")
    command.add_argument("--to", metavar="FORMAT", help="nifti, rtstruct or seg (default: by name)")
    add_series(command)
    command.add_argument(
        "--structure",
        action="append",
        default=[],
        type=_pair,
        metavar="CTV=NAME",
        help="which of the file's names or numbers is one of the model's structures; "
        "CTV=PZ+TZ, or the option repeated, joins several",
    )
    command.add_argument(
        "--only", action="append", default=[], metavar="NAME", help="convert just this; repeatable"
    )
    command.add_argument(
        "--flatten", action="store_true", help="give each shared voxel to the smaller structure"
    )
    command.add_argument(
        "--by-position",
        action="store_true",
        help="take contours that only their coordinates tie to the scan",
    )
    command.add_argument(
        "--transverse",
        action="store_true",
        help="write the scan and an RTSTRUCT resampled to transverse; --out is then a folder",
    )
    command.add_argument("--overwrite", action="store_true", help="replace the file if it exists")
    add_site(command)
    add_model(command)
    command.set_defaults(run=convert)


def convert(options: Namespace) -> None:
    from uqviewer.formats.output import require_room

    if not options.transverse:
        require_room(options.out.parent, [options.out.name], options.overwrite)
    elif not options.image or (options.to or "rtstruct").strip().lower() != "rtstruct":
        raise UQViewerError(
            "--transverse writes a scan with an RTSTRUCT; give contours and --image."
        )
    lines = _contours(options) if options.image else _series(options)
    print(*lines, f"Wrote and checked {options.out}.", sep="\n")


def _series(options: Namespace) -> list[str]:
    from uqviewer.exchange.converting import series_to_nifti
    from uqviewer.formats.kinds import Format
    from uqviewer.formats.study import open_study
    from uqviewer.selection.suitability import choose_series
    from uqviewer.workflows.configuration import model_in_use

    if Format.of(options.out, options.to) is not Format.NIFTI:
        raise UQViewerError("RTSTRUCT and SEG refer to a scan; give its DICOM series with --image.")
    study = open_study(options.source)
    if len(study.series) == 1 and options.series is None:
        (series,) = study.series
    else:
        model, _ = model_in_use(options.model, options.site)
        series = choose_series(study, model.settings.input, options.series)
    if series.contour_files and series.problem:
        raise UQViewerError(f"{options.source} holds contours; give their scan with --image.")
    series_to_nifti(series, options.out, options.overwrite)
    return [f"Series {series.title}"]


def _contours(options: Namespace) -> list[str]:
    from uqviewer.exchange.converting import image_for, layers_of, save_layers, without_overlap
    from uqviewer.formats.contours.reading import open_contours
    from uqviewer.formats.contours.transverse import export_transverse
    from uqviewer.formats.kinds import Format
    from uqviewer.formats.study import open_study
    from uqviewer.workflows.configuration import model_in_use

    kind = Format.RTSTRUCT if options.transverse else Format.of(options.out, options.to)
    model, site = model_in_use(options.model, options.site)
    settings, contours = model.settings, open_contours(options.source)
    scan = image_for(contours, open_study(options.image), settings.input, options.series).load()
    given: dict[str, list[str]] = {}
    for structure, name in options.structure:
        given.setdefault(structure, []).append(name)
    layers, notes = layers_of(
        contours, scan, settings.structures, site, given, options.only, options.by_position
    )
    if options.flatten:
        layers, lost = without_overlap(layers, scan)
        notes += lost
    if options.transverse:
        notes += export_transverse(options.out, scan, layers, contours.remarks, options.overwrite)
    else:
        notes += save_layers(options.out, kind, scan, layers, contours.remarks, options.overwrite)
    sizes = (patch.boxed.count * scan.grid.voxel_ml for _, patch in layers)
    numbers = range(1, len(layers) + 1) if kind is Format.SEG else (r.number for r, _ in layers)
    return [
        f"{number} {roi.title}: {size_ml:.1f} ml"
        for number, (roi, _), size_ml in zip(numbers, layers, sizes, strict=True)
    ] + notes


def _pair(typed: str) -> tuple[str, str]:
    structure, equals, name = typed.partition("=")
    if not equals:
        raise ArgumentTypeError("write it as STRUCTURE=NAME, such as CTV=Prostate")
    return structure, name.strip()
