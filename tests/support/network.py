"""The other end, on loopback: dcmtk, or where that is not installed, as on Windows, pynetdicom."""

import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pydicom
import pytest
from pydicom.uid import generate_uid
from pynetdicom import AE, AllStoragePresentationContexts, VerificationPresentationContexts, evt

# pynetdicom installs programs with the same names, so dcmtk's are taken from beside dcmdump.
DCMDUMP = shutil.which("dcmdump")
OPENSSL_SETTINGS = """
[req]
x509_extensions = authority
[authority]
basicConstraints = critical, CA:true
subjectKeyIdentifier = hash
authorityKeyIdentifier = keyid
"""


def dcmtk(name):
    if not DCMDUMP:
        pytest.skip("dcmtk is not installed")
    return str(Path(DCMDUMP).with_stem(name))


def storescu(port, *arguments, caller="SCANNER", called="UQVIEWER"):
    files = [each for each in arguments if isinstance(each, Path)]
    if not DCMDUMP and set(arguments) <= {"-R", "--abort", *files}:
        return _send(int(port), files, caller, called, "--abort" in arguments)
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
    if not DCMDUMP and set(options) <= {"+uf"}:
        with _receiving(folder, port, keep_repeats=bool(options)):
            yield port
        return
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
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    # Builds for Windows may come without the usual settings.
    (settings := folder / "openssl.cnf").write_text(OPENSSL_SETTINGS)

    def make(name, *options):
        command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"]
        command += ["-config", settings]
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


def _send(port, files, caller, called, abort):
    entity, datasets = AE(caller), list(map(pydicom.dcmread, files))
    for context in {(each.SOPClassUID, each.file_meta.TransferSyntaxUID) for each in datasets}:
        entity.add_requested_context(*context)
    link = entity.associate("127.0.0.1", port, ae_title=called)
    stored = all(link.is_established and link.send_c_store(d).get("Status") == 0 for d in datasets)
    (link.abort if abort else link.release)()
    return subprocess.CompletedProcess([], int(not stored), "", "Rejected" * link.is_rejected)


@contextmanager
def _receiving(folder, port, keep_repeats):
    def store(event):
        name = generate_uid() if keep_repeats else event.request.AffectedSOPInstanceUID
        (folder / name).write_bytes(event.encoded_dataset())
        return 0

    entity = AE()
    entity.supported_contexts = AllStoragePresentationContexts + VerificationPresentationContexts
    entity.start_server(("127.0.0.1", port), block=False, evt_handlers=[(evt.EVT_C_STORE, store)])
    try:
        yield
    finally:
        entity.shutdown()
