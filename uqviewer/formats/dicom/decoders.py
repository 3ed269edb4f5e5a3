"""A pydicom plugin that decodes the JPEG family with imagecodecs."""

from pydicom import uid
from pydicom.pixels.decoders.base import DecodeRunner, get_decoder

PLUGIN = "imagecodecs"
CODECS = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, "jpeg8_decode"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls_decode"),
    **dict.fromkeys(
        (uid.JPEG2000Lossless, uid.JPEG2000, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K),
        "jpeg2k_decode",
    ),
}
END_OF_IMAGE = b"\xff\xd9"


def is_available(syntax: str) -> bool:
    return syntax in CODECS


def decode(stream: bytes, runner: DecodeRunner) -> bytes:
    import imagecodecs

    # Decoders fill in a stream that ends early, and report nothing. Writers pad the end.
    if END_OF_IMAGE not in bytes(stream).rstrip(b"\0\xff")[-4:]:
        raise ValueError("the stream ends early")
    pixels = getattr(imagecodecs, CODECS[runner.transfer_syntax])(stream)
    if pixels.shape != (runner.rows, runner.columns):
        raise ValueError("the stream holds an image of another size")
    return bytes(pixels.astype(f"<{pixels.dtype.kind}{runner.bits_allocated // 8}").tobytes())


for _syntax in CODECS:
    get_decoder(_syntax).add_plugin(PLUGIN, (__name__, decode.__name__))
