"""TLS in both directions, against dcmtk."""

import socket
import subprocess

import pytest

from tests.support.network import free_port, storescp, storescu
from uqviewer.errors import UQViewerError
from uqviewer.exchange.courier import Attempted
from uqviewer.exchange.sending import echo
from uqviewer.exchange.tls import tls_context
from uqviewer.network_settings import Certificates, Destination
from uqviewer.settings import open_site


def ours(folder, name="ours", trusted="authority"):
    return Certificates(
        certificate=folder / f"{name}.pem",
        key=folder / f"{name}.key",
        trusted=folder / f"{trusted}.pem",
    )


def theirs(folder, name="peer"):
    return "+tls", folder / f"{name}.key", folder / f"{name}.pem", "+cf", folder / "authority.pem"


def at(port, **settings):
    return Destination(name="Plan", ae_title="TPS", host="127.0.0.1", port=port, **settings)


def test_a_scan_comes_in_and_its_contours_go_out_over_tls(listen, series, certificates, tmp_path):
    with storescp(tmp_path / "tps", *theirs(certificates)) as port:
        site = {"tls": ours(certificates), "destinations": [at(port, tls=True)]}
        service = listen(to="Plan", site=site, tls=True)
        # A caller that never starts its handshake holds up nobody.
        with socket.create_connection(("127.0.0.1", service.port)):
            assert storescu(service.port, "-R", *theirs(certificates), *series()).returncode == 0
            assert "rtstruct.dcm: success" in service.next(Attempted).text
    assert len(list((tmp_path / "tps").iterdir())) == 1


def test_a_sender_without_a_trusted_certificate_is_refused(listen, series, certificates):
    service, paths = listen(site={"tls": ours(certificates)}, tls=True), series()
    for options, reason in (
        ((), "wrong version number"),
        (("+tla", "+cf", certificates / "authority.pem"), "did not return a certificate"),
        (theirs(certificates, "stranger"), "its certificate is not accepted"),
    ):
        assert storescu(service.port, "-R", *options, *paths).returncode != 0
        assert reason in service.next(saying="TLS handshake failed").text
    assert not list(service.inbox.iterdir())


def test_a_destination_must_be_the_one_that_is_trusted(certificates, tmp_path):
    with storescp(tmp_path / "tps", *theirs(certificates)) as port:
        echo(at(port, tls=True), "US", ours(certificates))
        echo(at(port, tls=True), "US", ours(certificates, trusted="peer"))
        for destination, own, cause in (
            (at(port, tls=True), ours(certificates, trusted="stranger"), "is not accepted"),
            (at(port, tls=True, certificate_name="other"), ours(certificates), "mismatch"),
            (at(port, tls=True), ours(certificates, "stranger"), "trust"),
            (at(port), None, "whether it needs TLS"),
        ):
            with pytest.raises(UQViewerError, match=cause):
                echo(destination, "US", own)
    with pytest.raises(UQViewerError, match="Cannot reach"):
        echo(at(free_port(), tls=True), "US", ours(certificates))


def test_unusable_certificates_are_named(certificates, tmp_path):
    good, locked = ours(certificates), tmp_path / "locked.key"
    subprocess.run(
        ["openssl", "pkey", "-in", good.key, "-aes128", "-passout", "pass:word", "-out", locked],
        check=True,
    )
    for change, cause in (
        ({"key": tmp_path / "none"}, "Cannot read"),
        ({"key": certificates / "peer.key"}, "not a certificate and its key"),
        ({"key": locked}, "has a passphrase"),
        ({"trusted": good.key}, "holds no certificate"),
    ):
        with pytest.raises(UQViewerError, match=cause):
            tls_context(good.changed(**change), server=True)


def test_settings_need_certificates_for_tls_and_find_them_beside_the_file(tmp_path):
    (path := tmp_path / "site.toml").write_text("[receive]\ntls = true\n")
    with pytest.raises(UQViewerError, match="TLS needs a certificate"):
        open_site(path)
    path.write_text("[tls]\ncertificate = 'a.pem'\nkey = 'a.key'\ntrusted = 'b.pem'")
    assert open_site(path).tls.key == tmp_path / "a.key"
