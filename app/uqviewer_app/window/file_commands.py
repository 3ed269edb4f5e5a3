"""The File menu."""

from functools import partial

from PySide6.QtWidgets import QMainWindow

from uqviewer_app.window.command import Command
from uqviewer_app.window.scan_opener import ScanOpener
from uqviewer_app.window.session import Session


def file_commands(window: QMainWindow, session: Session, files: ScanOpener) -> list[Command | None]:
    exporter, reception = files.exporter, files.reception
    return [
        Command(
            "file.open_folder", "Open folder…", ("Ctrl+O",), files.ask_for_folder, "Open", "folder"
        ),
        Command("file.open_file", "Open file…", ("Ctrl+Shift+O",), files.ask_for_file),
        Command("file.open_demo", "Open the synthetic pelvis", (), files.open_demo),
        Command(
            "file.series",
            "Choose another series…",
            ("Ctrl+L",),
            files.ask_for_series,
            "Series",
            "series",
            lambda: files.study and len(files.study.volumes) > 1,
        ),
        None,
        Command(
            "file.compare",
            "Compare with contours…",
            ("Ctrl+I",),
            partial(files.importer.ask, adopt=False),
            "Compare",
            enabled=lambda: session.scan,
        ),
        Command(
            "file.correct",
            "Import structures…",
            ("Ctrl+Shift+I",),
            partial(files.importer.ask, adopt=True),
            enabled=lambda: session.scan,
        ),
        None,
        Command(
            "file.export",
            "Export the contours…",
            ("Ctrl+S",),
            files.ask_to_export,
            "Export",
            "export",
            lambda: not exporter.obstacle,
        ),
        Command(
            "file.export_maps",
            "Export the uncertainty maps…",
            (),
            exporter.ask_to_export_maps,
            enabled=lambda: session.prediction and not exporter.obstacle,
        ),
        Command(
            "file.send",
            "Send the contours…",
            ("Ctrl+Shift+S",),
            exporter.ask_to_send,
            "Send",
            enabled=lambda: session.scan and session.scan.dicom and not exporter.obstacle,
        ),
        None,
        Command(
            "file.receive",
            "Receive scans over DICOM",
            (),
            reception.toggle,
            checked=lambda: reception.is_on,
        ),
        Command("file.arrivals", "Arrivals and sends…", (), reception.show_arrivals),
        Command("file.site_settings", "Site settings…", (), reception.ask_for_settings),
        Command("file.quit", "Quit", ("Ctrl+Q",), window.close),
    ]
