"""GraphITE, and the five networks that differ from it in one part or two.

|                  | no penalty         | MMD    | HSIC     |
| ---------------- | ------------------ | ------ | -------- |
| graph encoder    | GNN                | GNNMMD | GraphITE |
| a vector a drug  | TreatmentEmbedding |        |          |
| a head a drug    | TARNet             | CFR    |          |
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from graphite.core.inputs import check_size
from graphite.models.base import Rows
from graphite.models.networks.base import DEPTH, Batch, GraphNetworkModel, NetworkModel
from graphite.models.networks.heads import JointHead, SeparateHeads
from graphite.models.networks.layers import MLP, Lookup
from graphite.models.networks.penalties import mmd_to_control, nhsic
from graphite.models.networks.training import train as train_network
from graphite.molecules.graphs import name_treatments

LAMBDAS = (1e-3, 1e-2, 1e-1, 1.0, 1e1, 1e2, 1e3)
MAX_HEADS = 10_000
_LOSSES: dict[str, Any] = {"mean": torch.mean, "sum": torch.sum}


@dataclass(eq=False, repr=False, kw_only=True)
class FactualModel(NetworkModel):
    """Eq. 5: squared error on the observed outcomes plus λ times a penalty, for each λ at once.

    `loss` is the "mean" of a batch's squared errors, or their "sum" as in the paper. `lambda_` is
    the λ with the lowest error on the validation rows. `history_` holds that error, as an RMSE,
    for each check and λ.
    """

    loss: str = "mean"

    def _lambdas(self) -> np.ndarray:
        return np.zeros(1)

    def _penalty(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def _phi(self, rng: np.random.Generator) -> nn.Module:
        return MLP([self._n_inputs] + [self.width] * DEPTH, rng)

    def _train(
        self, network: nn.ModuleDict, train: Rows, validation: Rows, rng: np.random.Generator
    ) -> None:
        if self.loss not in _LOSSES:
            raise ValueError(f"loss must be 'mean' or 'sum', not {self.loss!r}.")
        lambdas, forward = self._lambdas(), self._forward(train)
        self.most_frequent_ = int(np.bincount(train.treatment).argmax())

        def loss(rows: np.ndarray, members: np.ndarray) -> Tensor:
            batch = forward(network, rows)
            error = _LOSSES[self.loss](batch.errors(network), 1)
            if not lambdas[members].any():
                return error
            return error + self._tensor(lambdas[members]) * self._penalty(batch)

        error = self._validator(network, validation)
        errors = train_network(
            network, loss, error, len(train.y), self._schedule, rng, len(lambdas)
        )
        self.history_ = pd.DataFrame(np.sqrt(errors) * self.y_scale_, columns=lambdas)
        self.member_ = int(np.nanmin(errors, axis=0).argmin())
        self.lambda_ = float(lambdas[self.member_])

    @torch.no_grad()
    def represent(self, X: Any, treatments: Any) -> tuple[np.ndarray, np.ndarray]:
        """φ for each row of X, and ψ for each treatment."""
        x, graphs, _ = self._query(X, treatments)
        codes = self._read(name_treatments(treatments))[1]
        network = self._restore([self.member_])
        phi, psi = network["phi"](self._inputs(x)), network["psi"](self._describe(graphs))
        return phi[0].cpu().numpy(), psi[0].cpu().numpy()[codes]


@dataclass(eq=False, repr=False, kw_only=True)
class PenalisedModel(FactualModel):
    lambdas: float | Sequence[float] = LAMBDAS

    def predict_by_lambda(self, X: Any, candidates: Any) -> dict[float, pd.DataFrame]:
        """What `predict` would give had each λ been the chosen one."""
        x, graphs, label = self._query(X, candidates)
        lambdas = self.history_.columns.to_list()
        tables = self._tables(x, graphs, list(range(len(lambdas))))
        return dict(zip(lambdas, map(label, tables * self.y_scale_ + self.y_mean_), strict=True))

    def _lambdas(self) -> np.ndarray:
        lambdas = np.unique(np.asarray(self.lambdas, float))
        if not (len(lambdas) and np.isfinite(lambdas).all() and lambdas[0] >= 0):
            raise ValueError(f"lambdas must be one or more numbers from 0 up, not {self.lambdas}.")
        return lambdas


@dataclass(eq=False, repr=False, kw_only=True)
class TreatmentEmbedding(FactualModel):
    """A learned vector for each treatment, in place of its graph."""

    min_components: int | None = 32
    treatment_pace: float = 3.0

    def _build(self, rng: np.random.Generator) -> nn.ModuleDict:
        # From zero, so that a treatment that has no rows is an average one, not a random one.
        psi = Lookup(np.zeros((len(self.treatments_), self.width)))
        return nn.ModuleDict(
            {"phi": self._phi(rng), "psi": psi, "head": JointHead(self.width, DEPTH, rng)}
        )


@dataclass(eq=False, repr=False, kw_only=True)
class TARNet(FactualModel):
    """A shared φ, and a small network for each treatment (Shalit et al. 2017)."""

    head_width: int = 8
    treatment_pace: float = 3.0

    def _build(self, rng: np.random.Generator) -> nn.ModuleDict:
        check_size(len(self.treatments_), MAX_HEADS, "treatments with a head each")
        head = SeparateHeads(self.width, self.head_width)
        psi = Lookup(head.starting_weights(len(self.treatments_), rng))
        return nn.ModuleDict({"phi": self._phi(rng), "psi": psi, "head": head})


@dataclass(eq=False, repr=False, kw_only=True)
class GNN(FactualModel, GraphNetworkModel):
    """GraphITE without a penalty."""

    treatment_pace: float = 0.1

    def _build(self, rng: np.random.Generator) -> nn.ModuleDict:
        head = JointHead(self.width, DEPTH, rng)
        return nn.ModuleDict({"phi": self._phi(rng), "psi": self._encoder(), "head": head})


class _Balanced(PenalisedModel):
    def _penalty(self, batch: Batch) -> Tensor:
        return mmd_to_control(batch.phi, batch.treatment, self.most_frequent_)


@dataclass(eq=False, repr=False, kw_only=True)
class CFR(TARNet, _Balanced):
    """TARNet, with the MMD between each treatment's units and the most frequent treatment's."""


@dataclass(eq=False, repr=False, kw_only=True)
class GNNMMD(GNN, _Balanced):
    """The GNN with CFR's penalty."""


@dataclass(eq=False, repr=False, kw_only=True)
class GraphITE(GNN, PenalisedModel):
    """y = g(φ(x), ψ(G)), with nHSIC holding φ and ψ independent (Harada and Kashima 2021).

    One network is trained for each of `lambdas`, and the best on the validation rows predicts.
    """

    def _penalty(self, batch: Batch) -> Tensor:
        return nhsic(batch.phi, batch.psi, batch.given)
