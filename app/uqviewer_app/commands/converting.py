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
        help="which of the file's names or numbers is one of the model's structures",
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
    command.add_argument("--overwrite", action="store_true", help="replace the file if it exists")
    add_site(command)
    add_model(command)
    command.set_defaults(run=convert)


def convert(options: Namespace) -> None:
    from uqviewer.formats.output import require_room

    require_room(options.out.parent, [options.out.name], options.overwrite)
    lines = _contours(options) if options.image else _series(options)
    print(*lines, f"Wrote and checked {options.out}.", sep="\n")


def _series(options: Namespace) -> list[str]:
    from uqviewer.exchange.converting import series_to_nifti
    from uqviewer.formats.kinds import Format
    from uqviewer.formats.study import open_study
    from uqviewer.networks.folder import open_model
    from uqviewer.selection.suitability import choose_series

    if Format.of(options.out, options.to) is not Format.NIFTI:
        raise UQViewerError("RTSTRUCT and SEG refer to a scan; give its DICOM series with --image.")
    study = open_study(options.source)
    if len(study.series) == 1 and options.series is None:
        (series,) = study.series
    else:
        series = choose_series(study, open_model(options.model).settings.input, options.series)
    if series.contour_files and series.problem:
        raise UQViewerError(f"{options.source} holds contours; give their scan with --image.")
    series_to_nifti(series, options.out, options.overwrite)
    return [f"Series {series.title}"]


def _contours(options: Namespace) -> list[str]:
    from uqviewer.exchange.converting import image_for, layers_of, save_layers
    from uqviewer.exchange.importing import region_named
    from uqviewer.formats.contours.reading import open_contours
    from uqviewer.formats.kinds import Format
    from uqviewer.formats.study import open_study
    from uqviewer.networks.folder import open_model
    from uqviewer.settings import open_site

    kind, site = Format.of(options.out, options.to), open_site(options.site)
    model, contours = open_model(options.model).settings, open_contours(options.source)
    scan = image_for(contours, open_study(options.image), model.input, options.series).load()
    only = list(dict.fromkeys(region_named(contours, name) for name in options.only))
    given = dict(options.structure)
    layers = layers_of(contours, scan, model.structures, site, given, only, options.by_position)
    notes = save_layers(
        options.out, kind, scan, layers, contours, options.flatten, options.overwrite
    )
    sizes = (patch.mask.sum() * scan.grid.voxel_ml for _, patch in layers)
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
