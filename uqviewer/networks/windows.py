"""Rectangles of pixels, by which a decoder computes only what a part of its output needs."""

from typing import NamedTuple, Self

from torch import Tensor


class Window(NamedTuple):
    """`bottom` and `right` lie just outside."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def of(cls, images: Tensor) -> Self:
        return cls(0, 0, images.shape[-2], images.shape[-1])

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    def grown(self, margin: int, limit: "Window") -> "Window":
        return Window(
            max(self.top - margin, limit.top),
            max(self.left - margin, limit.left),
            min(self.bottom + margin, limit.bottom),
            min(self.right + margin, limit.right),
        )

    def halved(self) -> "Window":
        """The pixels that cover it on a grid half as fine."""
        return Window(self.top // 2, self.left // 2, -(-self.bottom // 2), -(-self.right // 2))

    def doubled(self) -> "Window":
        return Window(*(2 * edge for edge in self))

    def cut(self, images: Tensor, covered: "Window | None" = None) -> Tensor:
        """This part of images that are whole, or that hold only the window `covered`."""
        top, left = covered[:2] if covered else (0, 0)
        return images[..., self.top - top : self.bottom - top, self.left - left : self.right - left]
