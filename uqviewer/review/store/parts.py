"""The pieces in which a review is stored. Each is named by a hash of its content."""

import hashlib
import zlib
from collections.abc import Callable
from typing import NamedTuple, TypeVar

Value = TypeVar("Value")
#: Gives the stored content of the part with this name, or None.
Fetch = Callable[[str], bytes | None]


def name_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


class _Packed(NamedTuple):
    #: Held so that no other object can get its `id`.
    value: object
    name: str
    #: Itself, and those that it refers to.
    parts: dict[str, bytes]


class Packer:
    """Collects the parts of one save. What `earlier` encoded is not encoded again."""

    def __init__(self, earlier: "Packer | None" = None) -> None:
        self.parts: dict[str, bytes] = {}
        self._earlier = earlier._packed if earlier else {}
        self._packed: dict[int, _Packed] = {}

    def add(self, value: Value, encode: Callable[[Value], bytes]) -> str:
        """For a value that never changes. Returns its part's name."""
        packed = self._packed.get(id(value)) or self._earlier.get(id(value))
        if not packed:
            others, self.parts = self.parts, {}
            content = zlib.compress(encode(value))
            packed = _Packed(value, name_of(content), {**self.parts, name_of(content): content})
            self.parts = others
        self._packed[id(value)] = packed
        self.parts |= packed.parts
        return packed.name


def unpack(fetch: Fetch, name: str) -> bytes:
    """Raises ValueError if the part is missing or has changed."""
    content = fetch(name)
    if not isinstance(content, bytes) or name_of(content) != name:
        raise ValueError("a part is missing or damaged")
    return zlib.decompress(content)
