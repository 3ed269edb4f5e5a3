"""TLS 1.2 or later, in which each end checks the other's certificate."""

import ssl

from uqviewer.errors import UQViewerError, os_reason
from uqviewer.network_settings import Certificates


def tls_context(certificates: Certificates | None, server: bool) -> ssl.SSLContext:
    """Only the site's own list is trusted, and not the authorities that browsers know."""
    if certificates is None:
        raise UQViewerError("TLS needs certificates; name them under [tls] in the site settings.")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.verify_mode = ssl.CERT_REQUIRED
    # A site may then trust one system's certificate without trusting all that its signer signs.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN

    def refuse_passphrase() -> str:
        raise UQViewerError(
            f"The key {certificates.key} has a passphrase, which a service cannot type; save it "
            "without one, readable only by UQViewer's user."
        )

    for _, path in certificates:
        try:
            path.open("rb").close()
        except OSError as error:
            raise UQViewerError(
                f"Cannot read {path} ({os_reason(error)}); check the TLS settings."
            ) from error
    try:
        context.load_cert_chain(certificates.certificate, certificates.key, refuse_passphrase)
    except ssl.SSLError as error:
        raise UQViewerError(
            f"{certificates.certificate} and {certificates.key} are not a certificate and its key "
            "in PEM format; check the TLS settings."
        ) from error
    try:
        context.load_verify_locations(certificates.trusted)
    except ssl.SSLError as error:
        raise UQViewerError(
            f"{certificates.trusted} holds no certificate in PEM format; check the TLS settings."
        ) from error
    return context


def tls_reason(error: OSError) -> str:
    """Why a handshake failed, fit for the middle of a sentence."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not accepted: {error.verify_message.rstrip('.')}"
    if isinstance(error, ssl.SSLError) and error.reason:
        return error.reason.lower().replace("_", " ")
    return "no answer" if isinstance(error, TimeoutError) else os_reason(error)
