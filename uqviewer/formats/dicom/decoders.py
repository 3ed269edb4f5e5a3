"""Decoding what pydicom alone cannot: the JPEG family, deflated frames and compressed bits."""

import zlib

import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import get_frame
from pydicom.pixels.decoders.base import DecodeRunner, get_decoder

from uqviewer.formats.dicom.values import Malformed
from uqviewer.imaging.arrays import Array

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
DEFLATED_FRAMES = "1.2.840.10008.1.2.8.1"
RLE_HEADER_BYTES = 64


def is_available(syntax: str) -> bool:
    return syntax in CODECS


def decode(stream: bytes, runner: DecodeRunner) -> bytes:
    """The plugin that pydicom calls."""
    pixels = _decode_jpeg(stream, runner.transfer_syntax, (runner.rows, runner.columns))
    return bytes(pixels.astype(f"<{pixels.dtype.kind}{runner.bits_allocated // 8}").tobytes())


def needs_own_decoder(dataset: Dataset) -> bool:
    syntax = dataset.file_meta.TransferSyntaxUID
    has_bits = dataset.get("BitsAllocated") == 1 and syntax in (*CODECS, uid.RLELossless)
    return has_bits or bool(syntax == DEFLATED_FRAMES)


def decode_frame(dataset: Dataset, index: int) -> Array:
    import imagecodecs

    syntax, shape = dataset.file_meta.TransferSyntaxUID, (dataset.Rows, dataset.Columns)
    count, frames = shape[0] * shape[1], int(dataset.get("NumberOfFrames") or 1)
    stream = get_frame(dataset.PixelData, index, number_of_frames=frames)
    if syntax in CODECS:
        return _decode_jpeg(stream, syntax, shape)
    if syntax == DEFLATED_FRAMES:
        content = zlib.decompressobj(-zlib.MAX_WBITS).decompress(stream, 8 * count)
    else:
        # A zero that pads the stream to an even length would start a run of one byte.
        content = bytes(imagecodecs.packbits_decode(stream[RLE_HEADER_BYTES:] + bytes(2)))
    if dataset.BitsAllocated > 1:
        kind = f"<{'i' if dataset.PixelRepresentation else 'u'}{dataset.BitsAllocated // 8}"
        return np.frombuffer(content, kind, count).reshape(shape)
    values = np.frombuffer(content, np.uint8)
    # Writers differ on whether a run holds packed bits or a byte for each pixel.
    if len(values) < count:
        values = np.unpackbits(values, bitorder="little")
    return values[:count].reshape(shape)


def _decode_jpeg(stream: bytes, syntax: uid.UID, shape: tuple[int, int]) -> Array:
    import imagecodecs

    # Decoders fill in a stream that ends early, and report nothing. Writers pad the end.
    if END_OF_IMAGE not in bytes(stream).rstrip(b"\0\xff")[-4:]:
        raise ValueError("the stream ends early")
    pixels = getattr(imagecodecs, CODECS[syntax])(stream)
    if pixels.shape != shape:
        raise Malformed("holds a compressed image of another size than its header says")
    return np.asarray(pixels)


for _syntax in CODECS:
    get_decoder(_syntax).add_plugin(PLUGIN, (__name__, decode.__name__))
