"""Sending files once, for a caller that waits for the answer."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from uqviewer.documents import PathLike
from uqviewer.errors import UQViewerError
from uqviewer.exchange import sending
from uqviewer.exchange.sending import Receipt
from uqviewer.settings import Site, open_site


def send(
    paths: PathLike | Sequence[PathLike],
    to: str | None = None,
    *,
    site: Site | PathLike | None = None,
    report: Callable[[Receipt], object] = lambda receipt: None,
) -> list[Receipt]:
    """Send DICOM files, and those under folders. Raises unless the destination stores them all.

    `to` is a destination of the site settings, or AE@HOST:PORT. `report` hears each file's receipt.
    """
    site = site if isinstance(site, Site) else open_site(site)
    destination = site.destination(to)
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    if not listed:
        raise UQViewerError("There is nothing to send; name a file or a folder.")
    files = sending.dicom_files([Path(each) for each in listed])
    receipts = sending.send(files, destination, site.ae_title, site.tls)
    for receipt in receipts:
        report(receipt)
    sending.require_stored(receipts, destination)
    return receipts
