"""Structured intervention networks (Kaddour et al. 2021): y = m(x) + g(x)·(h(t) - e(x))."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from graphite.models.base import Rows
from graphite.models.networks.base import DEPTH, GraphNetworkModel
from graphite.models.networks.layers import MLP, pick_rows
from graphite.models.networks.training import train as train_network


class _UnitParts(nn.ModuleDict):
    """m, g and e side by side."""

    def __init__(self, n_inputs: int, width: int, rng: np.random.Generator) -> None:
        hidden = [n_inputs] + [width] * (DEPTH - 1)
        sizes = {"m": 1, "g": width, "e": width}
        super().__init__({name: MLP([*hidden, size], rng) for name, size in sizes.items()})

    def forward(self, x: Tensor) -> Tensor:
        # m is fitted first and then left alone.
        return torch.cat([self["m"](x).detach(), self["g"](x), self["e"](x)], dim=-1)


class _Robinson(nn.Module):
    def forward(self, unit: Tensor, h: Tensor) -> Tensor:
        width = h.shape[-1]
        m, g, e = unit.split([1, width, width], dim=-1)
        # e learns from h alone, never from the outcome.
        return m.squeeze(-1) + (g * (h - e.detach())).sum(-1) / width**0.5


@dataclass(eq=False, repr=False, kw_only=True)
class SIN(GraphNetworkModel):
    """First m is fitted. Then g and the graph encoder h fit the rest, while e tracks E[h | x]."""

    min_components: int | None = 32
    learning_rate: float = 1e-3
    treatment_pace: float = 5.0

    def _build(self, rng: np.random.Generator) -> nn.ModuleDict:
        phi = _UnitParts(self._n_inputs, self.width, rng)
        return nn.ModuleDict({"phi": phi, "psi": self._encoder(), "head": _Robinson()})

    def _train(self, network: Any, train: Rows, validation: Rows, rng: np.random.Generator) -> None:
        self._train_mean(network["phi"]["m"], train, validation, rng)
        forward = self._forward(train)

        def loss(rows: np.ndarray, members: np.ndarray) -> Tensor:
            batch = forward(network, rows)
            gap = batch.phi[..., -self.width :] - pick_rows(batch.psi.detach(), batch.given)
            return batch.errors(network).mean(1) + gap.square().mean((1, 2))

        network["phi"]["m"].requires_grad_(False)
        error = self._validator(network, validation)
        train_network(network, loss, error, len(train.y), self._schedule, rng)

    def _train_mean(self, m: MLP, train: Rows, validation: Rows, rng: np.random.Generator) -> None:
        x, y = self._inputs(train.x), self._tensor(train.y)
        held_x, held_y = self._inputs(validation.x), self._tensor(validation.y)
        train_network(
            m,
            lambda rows, _: (m(pick_rows(x, train.unit[rows]))[..., 0] - y[rows]).square().mean(1),
            lambda: (m(held_x)[:, validation.unit, 0] - held_y).square().mean(1),
            len(y),
            self._schedule,
            rng,
        )
