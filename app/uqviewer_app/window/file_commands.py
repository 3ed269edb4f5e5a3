"""The File menu."""

from functools import partial

from PySide6.QtWidgets import QMainWindow

from uqviewer_app.window.command import Command
from uqviewer_app.window.scan_opener import ScanOpener
from uqviewer_app.window.session import Session


def file_commands(window: QMainWindow, session: Session, files: ScanOpener) -> list[Command | None]:
    exporter, reception = files.exporter, files.reception
    return [
        Command("Open folder…", ("Ctrl+O",), files.ask_for_folder, "Open", "folder"),
        Command("Open file…", ("Ctrl+Shift+O",), files.ask_for_file),
        Command("Open the synthetic pelvis", (), files.open_demo),
        Command(
            "Choose another series…",
            ("Ctrl+L",),
            files.ask_for_series,
            "Series",
            "series",
            lambda: files.study and len(files.study.volumes) > 1,
        ),
        None,
        Command(
            "Compare with contours…",
            ("Ctrl+I",),
            partial(files.importer.ask, adopt=False),
            "Compare",
            enabled=lambda: session.scan,
        ),
        Command(
            "Correct existing contours…",
            ("Ctrl+Shift+I",),
            partial(files.importer.ask, adopt=True),
            enabled=lambda: session.scan,
        ),
        None,
        Command(
            "Export the contours…",
            ("Ctrl+S",),
            files.ask_to_export,
            "Export",
            "export",
            lambda: not exporter.obstacle,
        ),
        Command(
            "Export the uncertainty maps…",
            (),
            exporter.ask_to_export_maps,
            enabled=lambda: session.prediction and not exporter.obstacle,
        ),
        Command(
            "Send the contours…",
            ("Ctrl+Shift+S",),
            exporter.ask_to_send,
            "Send",
            enabled=lambda: session.scan and session.scan.dicom and not exporter.obstacle,
        ),
        None,
        Command("Receive scans over DICOM", (), reception.toggle, checked=lambda: reception.is_on),
        Command("Site settings…", (), reception.ask_for_settings),
        Command("Quit", ("Ctrl+Q",), window.close),
    ]
