"""g, which turns a unit's φ and a treatment's ψ into an outcome. The two broadcast together."""

import numpy as np
import torch
from torch import Tensor, nn

from graphite.models.networks.layers import MLP, Dense, random_weights


class JointHead(nn.Module):
    """An MLP on φ and ψ side by side. Its first layer is split, so that pairs need no copies."""

    def __init__(self, width: int, depth: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.from_unit, self.from_treatment = Dense(width, width, rng), Dense(width, width, rng)
        self.rest = MLP([width] * (depth - 1) + [1], rng)

    def forward(self, phi: Tensor, psi: Tensor) -> Tensor:
        return self.rest((self.from_unit(phi) + self.from_treatment(psi)).relu_()).squeeze(-1)


class SeparateHeads(nn.Module):
    """TARNet's small network for each treatment. ψ holds its weights, so a lookup gathers them."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.sizes = [width * hidden, hidden, hidden, 1]

    def starting_weights(self, n_treatments: int, rng: np.random.Generator) -> np.ndarray:
        """All heads start alike, so that one that sees no rows stays near the overall mean."""
        first, hidden, _, _ = self.sizes
        weights = [
            random_weights(rng, first // hidden, first),
            np.zeros(hidden),
            random_weights(rng, hidden, hidden),
            np.zeros(1),
        ]
        return np.tile(np.concatenate(weights), (n_treatments, 1))

    def forward(self, phi: Tensor, psi: Tensor) -> Tensor:
        first, first_bias, second, second_bias = psi.split(self.sizes, dim=-1)
        first = first.unflatten(-1, (-1, phi.shape[-1]))
        hidden = (torch.linalg.vecdot(first, phi.unsqueeze(-2)) + first_bias).relu()
        return (hidden * second).sum(-1) + second_bias.squeeze(-1)
