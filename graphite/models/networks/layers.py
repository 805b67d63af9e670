"""Stacked layers. Inputs and outputs are (members, ..., width)."""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from graphite.models.networks.neighbourhoods import Sums, transpose


def parameter(values: np.ndarray) -> nn.Parameter:
    """The starting values of one member."""
    return nn.Parameter(torch.tensor(values, dtype=torch.float32)[None])


def random_weights(rng: np.random.Generator, n_inputs: int, *shape: int) -> np.ndarray:
    """torch's own default for a linear layer, drawn without touching its global seed."""
    return rng.uniform(-1, 1, shape) / np.sqrt(n_inputs)


class Dense(nn.Module):
    def __init__(self, n_inputs: int, n_outputs: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.weight = parameter(random_weights(rng, n_inputs, n_inputs, n_outputs))
        self.bias = parameter(np.zeros((1, n_outputs)))

    def forward(self, x: Tensor) -> Tensor:
        if x.dim() > 3:
            return self(x.flatten(1, -2)).unflatten(1, x.shape[1:-1])
        weight = self.weight
        shared = x.shape[0] < weight.shape[0]
        return torch.baddbmm(self.bias, x.expand(len(weight), -1, -1) if shared else x, weight)


class MLP(nn.ModuleList):
    """Dense layers with ReLU between them."""

    def __init__(self, widths: list[int], rng: np.random.Generator) -> None:
        super().__init__(
            Dense(n_inputs, n_outputs, rng) for n_inputs, n_outputs in pairwise(widths)
        )

    def forward(self, x: Tensor) -> Tensor:
        for i, layer in enumerate(self):
            x = layer(x.relu_() if i else x)
        return x


class Lookup(nn.Module):
    """A free vector for each treatment, which knows nothing of structure."""

    def __init__(self, vectors: np.ndarray) -> None:
        super().__init__()
        self.vectors = parameter(vectors)

    def forward(self, positions: np.ndarray) -> Tensor:
        return pick_rows(self.vectors, positions)


def pick_rows(table: Tensor, rows: np.ndarray) -> Tensor:
    """`table[:, rows]`, with a much quicker gradient than indexing has."""
    return add_rows(table, Sums(np.arange(len(rows) + 1), rows, table.shape[1]))


def add_rows(table: Tensor, sums: Sums) -> Tensor:
    """(members, height, width) to (members, sums, width)."""
    return _AddRows.apply(table, sums)


class _AddRows(torch.autograd.Function):
    """The gradient of a sum of rows is a sum of rows too, which torch's own backward misses."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, sums: Sums) -> Tensor:
        ctx.sums = sums
        return _bag(table, sums.starts, sums.rows)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return _bag(gradients[0], *transpose(*ctx.sums)), None


def _bag(table: Tensor, starts: np.ndarray, rows: np.ndarray) -> Tensor:
    members, height, width = table.shape
    starts = starts[:-1]
    if members > 1:
        member = np.arange(members)[:, None]
        starts, rows = (starts + member * len(rows)).ravel(), (rows + member * height).ravel()
    indices, offsets = (torch.from_numpy(part).to(table.device) for part in (rows, starts))
    flat = table.detach().contiguous().view(-1, width)
    summed = torch.embedding_bag(flat, indices, offsets)[0]
    # A fresh tensor over the same memory, so that callers may change it in place.
    return summed.view(members, -1, width).detach()
