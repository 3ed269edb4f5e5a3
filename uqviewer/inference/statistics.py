"""Running sums over passes, from which the mean and the mutual information follow."""

import torch
from torch import Tensor

TINY = 1e-30


class RunningStatistics:
    """Float32 sums for one slice. Memory does not depend on the number of passes."""

    def __init__(self, classes: int, shape: tuple[int, int], device: torch.device) -> None:
        self._passes = 0
        self._probabilities = torch.zeros(classes, *shape, device=device)
        self._terms = torch.zeros(2 * classes - 1, *shape, device=device)

    def add(self, logits: Tensor) -> None:
        """Take in float32 (pass, class, row, column) logits."""
        probabilities = logits.softmax(dim=1)
        self._passes += len(logits)
        self._probabilities += probabilities.sum(dim=0)
        self._terms += _log_terms(probabilities).sum(dim=0)

    def mean_probabilities(self) -> Tensor:
        return self._probabilities / self._passes

    def mutual_information(self) -> Tensor:
        """In nats: channel 0 over all classes, and channel n for structure n against the rest.

        It is the entropy of the mean less the mean of the entropies.
        """
        classes = len(self._probabilities)
        gaps = self._terms / self._passes - _log_terms(self.mean_probabilities()[None])[0]
        overall = gaps[:classes].sum(dim=0, keepdim=True)
        return torch.cat([overall, gaps[1:classes] + gaps[classes:]]).clamp_(min=0)


def _log_terms(probabilities: Tensor) -> Tensor:
    """p ln p for each class, then (1 - p) ln(1 - p) for each structure."""
    values = torch.cat([probabilities, 1 - probabilities[:, 1:]], dim=1).clamp_(min=TINY)
    return values.log().mul_(values)
