"""GANITE (Yoon et al. 2018), with a discriminator that picks the factual outcome among many."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from graphite.core.inputs import check_size
from graphite.models.base import Rows
from graphite.models.networks.base import DEPTH, NetworkModel
from graphite.models.networks.layers import MLP, Lookup, pick_rows
from graphite.models.networks.training import train as train_network

_NOISE = 8
MAX_COMPLETED_OUTCOMES = 100_000_000


class _OutputLayer(nn.Module):
    """ψ is one treatment's weights and bias in the last layer of the inference network."""

    def forward(self, phi: Tensor, psi: Tensor) -> Tensor:
        return (phi.relu() * psi[..., 1:]).sum(-1) + psi[..., 0]


@dataclass(eq=False, repr=False, kw_only=True)
class GANITE(NetworkModel):
    """A generator fills in each training row's missing outcomes; an inference network learns them.

    The generator plays against the discriminator for `gan_epochs`, and `alpha` weighs its error on
    the factual outcome.
    """

    min_components: int | None = 32
    alpha: float = 10.0
    gan_epochs: int = 50

    def _build(self, rng: np.random.Generator) -> nn.ModuleDict:
        phi = MLP([self._n_inputs] + [self.width] * DEPTH, rng)
        psi = Lookup(np.zeros((len(self.treatments_), 1 + self.width)))
        return nn.ModuleDict({"phi": phi, "psi": psi, "head": _OutputLayer()})

    def _train(
        self, network: nn.ModuleDict, train: Rows, validation: Rows, rng: np.random.Generator
    ) -> None:
        everything = np.arange(len(self.treatments_))
        check_size(len(train.y) * len(everything), MAX_COMPLETED_OUTCOMES, "outcomes to generate")
        x = pick_rows(self._inputs(train.x), train.unit)
        completed = self._complete(x, train, rng)

        def loss(rows: np.ndarray, members: np.ndarray) -> Tensor:
            phi, psi = network["phi"](pick_rows(x, rows)), network["psi"](everything)
            predicted = network["head"](phi[:, :, None], psi[:, None])
            return (predicted - completed[:, rows]).square().mean((1, 2))

        error = self._validator(network, validation)
        train_network(network, loss, error, len(train.y), self._schedule, rng)

    def _complete(self, x: Tensor, train: Rows, rng: np.random.Generator) -> Tensor:
        """(1, rows, treatments) outcomes: the factual one, and the generator's for the rest."""
        n, n_treatments = len(train.y), len(self.treatments_)
        y = self._tensor(train.y)[None, :, None]
        given = torch.as_tensor(train.treatment, device=self.device)
        hidden = [self.width] * (DEPTH - 1)
        generator = MLP([x.shape[-1] + n_treatments + 1 + _NOISE, *hidden, n_treatments], rng)
        discriminator = MLP([x.shape[-1] + n_treatments, *hidden, n_treatments], rng)

        def generate(rows: np.ndarray) -> tuple[Tensor, Tensor]:
            factual = nn.functional.one_hot(given[rows], n_treatments)[None].bool()
            noise = self._tensor(rng.uniform(-1, 1, (1, len(rows), _NOISE)))
            outcomes = generator(
                torch.cat([pick_rows(x, rows), factual, y[:, rows], noise], dim=-1)
            )
            error = (outcomes[factual] - y[0, rows, 0]).square().mean()
            return torch.where(factual, y[:, rows], outcomes), error

        def loss(rows: np.ndarray, members: np.ndarray) -> Tensor:
            completed, error = generate(rows)
            # The same values with the gradient reversed: one step serves both players.
            opposed = 2 * completed.detach() - completed
            guess = discriminator(torch.cat([pick_rows(x, rows), opposed], dim=-1))[0]
            return nn.functional.cross_entropy(guess, given[rows]) + self.alpha * error

        players = nn.ModuleList([generator, discriminator]).to(self.device)
        train_network(
            players, loss, None, n, self._schedule._replace(max_epochs=self.gan_epochs), rng
        )
        with torch.no_grad():
            return generate(np.arange(n))[0]
