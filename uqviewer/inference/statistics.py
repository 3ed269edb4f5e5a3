"""Running sums over passes, from which the mean and the mutual information follow."""

import torch
from torch import Tensor
from torch.nn import functional

from uqviewer.inference.prediction import KEPT_PASSES

# The largest float32 under 1, which keeps ln(1 - p) finite.
ALMOST_ONE = 1 - 2**-24


class RunningStatistics:
    """Float32 sums for one slab. Memory does not depend on the number of passes."""

    def __init__(self, classes: int, shape: tuple[int, ...], device: torch.device) -> None:
        self._passes = 0
        self._probabilities = torch.zeros(classes, *shape, device=device)
        # p ln p for each class, and (1 - p) ln(1 - p) for each structure.
        self._own_terms = torch.zeros(classes, *shape, device=device)
        self._rest_terms = torch.zeros(classes - 1, *shape, device=device)
        self._drawings = torch.zeros(classes - 1, *shape, device=device)
        self._variance = torch.zeros(shape, device=device)
        self._areas: list[Tensor] = []

    def add(self, output: Tensor) -> None:
        """Take in float32 (pass, class, slice, row, column) logits, then any variance channel."""
        logits, raw_variance = output.tensor_split([len(self._probabilities)], dim=1)
        self._variance += functional.softplus(raw_variance).sum(dim=(0, 1))
        logarithms = logits.log_softmax(dim=1)
        probabilities = logarithms.exp()
        drawn = torch.gt(probabilities[:, 1:], 0.5, out=torch.empty_like(probabilities[:, 1:]))
        self._areas.append(drawn.flatten(2).sum(dim=2))
        for bit, mask in zip(range(self._passes, KEPT_PASSES), drawn, strict=False):
            self._drawings.add_(mask, alpha=2**bit)
        self._passes += len(logits)
        self._probabilities += probabilities.sum(dim=0)
        self._own_terms += logarithms.mul_(probabilities).sum(dim=0)
        self._rest_terms += _rest_terms(probabilities[:, 1:]).sum(dim=0)

    def drawings(self) -> Tensor:
        """(structure, ...): bit n says that pass n drew the voxel."""
        return self._drawings

    def areas(self) -> Tensor:
        """(structure, pass), in voxels."""
        return torch.cat(self._areas).T

    def mean_probabilities(self) -> Tensor:
        return self._probabilities / self._passes

    def mean_variance(self) -> Tensor:
        return self._variance / self._passes

    def mutual_information(self) -> Tensor:
        """In nats: channel 0 over all classes, and channel n for structure n against the rest.

        It is the entropy of the mean less the mean of the entropies.
        """
        mean = self.mean_probabilities()
        own = self._own_terms / self._passes - mean * mean.clamp(min=1e-30).log_()
        rest = self._rest_terms / self._passes - _rest_terms(mean[1:])
        return torch.cat([own.sum(dim=0, keepdim=True), own[1:] + rest]).clamp_(min=0)


def _rest_terms(probabilities: Tensor) -> Tensor:
    logarithms = probabilities.neg().clamp_(min=-ALMOST_ONE).log1p_()
    return logarithms.addcmul_(logarithms, probabilities, value=-1)
