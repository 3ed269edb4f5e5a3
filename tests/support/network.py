"""dcmtk as the other end, on loopback."""

import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

# pynetdicom installs programs with the same names, so dcmtk's are taken from beside dcmdump.
DCMDUMP = shutil.which("dcmdump")
needs_dcmtk = pytest.mark.skipif(not DCMDUMP, reason="dcmtk is not installed")


def dcmtk(name):
    return str(Path(DCMDUMP).with_stem(name))


def storescu(port, *arguments, caller="SCANNER", called="UQVIEWER"):
    command = [dcmtk("storescu"), "-aet", caller, "-aec", called, "127.0.0.1", str(port)]
    return subprocess.run([*command, *arguments], capture_output=True, text=True, timeout=60)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def storescp(folder, *options, port=None):
    """Yields its port."""
    folder.mkdir(exist_ok=True)
    port = port or free_port()
    with subprocess.Popen([dcmtk("storescp"), "-q", "-od", folder, *options, str(port)]) as server:
        try:
            for _ in range(600):
                with socket.socket() as probe:
                    if not probe.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.05)
            yield port
        finally:
            server.kill()


def make_certificates(folder):
    """An authority, and what it signed for us and for a peer. A stranger signs its own."""

    def make(name, *options):
        command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"]
        files = ["-keyout", folder / f"{name}.key", "-out", folder / f"{name}.pem"]
        subprocess.run(
            [*command, "-subj", f"/CN={name}", *files, *options], check=True, capture_output=True
        )

    make("authority")
    signed = ["-CA", folder / "authority.pem", "-CAkey", folder / "authority.key"]
    address = ["-addext", "subjectAltName=IP:127.0.0.1"]
    make("ours", *signed, *address)
    make("peer", *signed, *address)
    make("stranger", *address)
    return folder
