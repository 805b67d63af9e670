"""What the neural estimators share: their settings, and the way from arrays to tensors and back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from graphite.models.base import OutcomeModel, Rows
from graphite.models.components import axes_if_wide, component_scores, takes_components
from graphite.models.networks.encoder import EncoderWeights, GraphEncoder
from graphite.models.networks.layers import pick_rows
from graphite.models.networks.neighbourhoods import (
    Neighbourhoods,
    find_neighbourhoods,
    traits_to_learn,
)
from graphite.models.networks.training import Schedule
from graphite.molecules.graphs import Graph

DEPTH = 3
SCALABLE = ("covariates", "outcomes", "psi")
_VALUES_AT_ONCE = 2**20


class Batch(NamedTuple):
    phi: Tensor  # (members, rows, width)
    psi: Tensor  # (members, distinct treatments, width)
    given: np.ndarray  # each row's treatment, as a position in `psi`
    treatment: np.ndarray  # and as a position in `treatments_`
    y: Tensor

    def errors(self, network: nn.ModuleDict) -> Tensor:
        """(members, rows) squared errors."""
        return (network["head"](self.phi, pick_rows(self.psi, self.given)) - self.y).square()


# scikit-learn reads an estimator's settings from its __init__, which dataclass writes.
@dataclass(eq=False, repr=False, kw_only=True)
class NetworkModel(OutcomeModel):
    """A network with three parts: `phi` for units, `psi` for treatments and `head` for both.

    φ and ψ have `width` units a layer. `standardise` names what gets a mean of 0 and a spread of 1:
    the "covariates", the "outcomes", and a graph encoder's "psi". More than 64 covariates enter as
    `min_components` or more principal components. `psi` learns at `treatment_pace` times the
    learning rate. Training stops after `patience` validation checks without gain; there is one
    check an epoch, or each 100 steps.
    """

    width: int = 64
    standardise: Sequence[str] = SCALABLE
    min_components: int | None = 8
    learning_rate: float = 3e-3
    treatment_pace: float = 1.0
    weight_decay: float = 0.3
    batch_size: int = 256
    max_epochs: int = 200
    patience: int = 10
    device: str = "cpu"
    progress: bool = True
    random_state: int | None = None

    needs_validation: ClassVar[bool] = True

    def _build(self, rng: np.random.Generator) -> nn.ModuleDict:
        raise NotImplementedError

    def _train(
        self, network: nn.ModuleDict, train: Rows, validation: Rows, rng: np.random.Generator
    ) -> None:
        raise NotImplementedError

    def _describe(self, graphs: list[Graph]) -> Any:
        """What `psi` takes for these treatments. Its `take` method picks some of them."""
        return self._positions(graphs)

    def _start(self, train: Rows, rng: np.random.Generator) -> nn.ModuleDict:
        return self._build(rng).to(self.device)

    def _learn_scales(self, train: Rows) -> None:
        if not set(self.standardise) <= set(SCALABLE):
            raise ValueError(f"standardise must list some of {SCALABLE}, not {self.standardise!r}.")
        super()._learn_scales(train)
        if "covariates" not in self.standardise:
            self.x_scale_ = np.ones_like(self.x_scale_)
            if not takes_components(self.min_components, train):  # which must be centred
                self.x_mean_ = np.zeros_like(self.x_mean_)
        if "outcomes" not in self.standardise:
            self.y_mean_, self.y_scale_ = 0.0, 1.0

    def _fit(self, train: Rows, validation: Rows) -> None:
        for name in ["width", "learning_rate", "batch_size", "max_epochs", "patience"]:
            if not getattr(self, name) > 0:
                raise ValueError(f"{name} must be positive, not {getattr(self, name)}.")
        for name in ["treatment_pace", "weight_decay"]:
            if not getattr(self, name) >= 0:
                raise ValueError(f"{name} must be 0 or more, not {getattr(self, name)}.")
        if self._device != torch.device(self.device):
            raise ValueError(f"device is {self.device!r}, but torch finds no GPU. Use 'cpu'.")
        self.axes_ = axes_if_wide(self.min_components, train)
        self.member_ = 0
        rng = np.random.default_rng(self.random_state)
        with torch.enable_grad():
            network = self._start(train, rng)
            self._train(network, train, validation, rng)
        self.weights_ = {name: value.cpu().numpy() for name, value in network.state_dict().items()}

    def _predict(self, x: np.ndarray, graphs: list[Graph]) -> np.ndarray:
        return self._tables(x, graphs, [self.member_])[0]

    @torch.no_grad()
    def _tables(self, x: np.ndarray, graphs: list[Graph], members: list[int]) -> np.ndarray:
        """(members, units, graphs) outcomes, computed a cache-sized block at a time."""
        network = self._restore(members)
        phi = network["phi"](self._inputs(x))
        tables = np.empty((len(members), len(x), len(graphs)))
        for first in range(0, len(graphs), 512):
            psi = network["psi"](self._describe(graphs[first : first + 512]))
            step = max(1, _VALUES_AT_ONCE // psi.numel())
            for top in range(0, len(x), step):
                block = network["head"](phi[:, top : top + step, None], psi[:, None])
                tables[:, top : top + step, first : first + 512] = block.cpu().numpy()
        return tables

    def _forward(self, rows: Rows) -> Callable[[nn.ModuleDict, np.ndarray], Batch]:
        """A function that runs some of these rows through `phi` and `psi`."""
        x, y = self._inputs(rows.x), self._tensor(rows.y)
        treatments = self._describe(self.treatments_)

        def forward(network: nn.ModuleDict, chosen: np.ndarray) -> Batch:
            # Each distinct treatment is encoded once, however many rows it has.
            distinct, given = np.unique(rows.treatment[chosen], return_inverse=True)
            phi = network["phi"](pick_rows(x, rows.unit[chosen]))
            psi = network["psi"](treatments.take(distinct))
            return Batch(phi, psi, given, rows.treatment[chosen], y[chosen])

        return forward

    def _validator(self, network: nn.ModuleDict, rows: Rows) -> Callable[[], Tensor]:
        """A function that gives each member's mean squared error on these rows."""
        forward, n = self._forward(rows), len(rows.y)
        parts = np.array_split(np.argsort(rows.treatment), 1 + n // 2048)
        return lambda: torch.cat([forward(network, p).errors(network) for p in parts], 1).mean(1)

    def _restore(self, members: list[int]) -> nn.ModuleDict:
        network = self._build(np.random.default_rng(0))
        for name, value in network.state_dict(keep_vars=True).items():
            value.data = self._tensor(self.weights_[name][members])
        return network

    @property
    def _n_inputs(self) -> int:
        return len(self.x_mean_) if self.axes_ is None else self.axes_.shape[1]

    @property
    def _device(self) -> torch.device:
        """A model that was trained on a GPU still predicts where there is none."""
        on_cpu = self.device == "cpu" or not torch.accelerator.is_available()
        return torch.device("cpu" if on_cpu else self.device)

    @property
    def _schedule(self) -> Schedule:
        return Schedule(*(getattr(self, name) for name in Schedule._fields))

    def _inputs(self, x: np.ndarray) -> Tensor:
        """(1, units, inputs), which every member shares."""
        return self._tensor(component_scores(x, self.axes_)).contiguous()[None]

    def _tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self._device)


@dataclass(eq=False, repr=False, kw_only=True)
class GraphNetworkModel(NetworkModel):
    """A network whose `psi` is the graph encoder.

    Molecules start from the pre-trained encoder if `pretrained` is True; other graphs never do.
    """

    pretrained: bool = True
    encoder_start_: EncoderWeights = field(init=False)

    predicts_unseen: ClassVar[bool] = True

    def _start(self, train: Rows, rng: np.random.Generator) -> nn.ModuleDict:
        seen = [self.treatments_[i] for i in np.unique(train.treatment)]
        use_pretrained = self.pretrained and all(g.is_molecule for g in seen if g.has_structure)
        (own_rng,) = rng.spawn(1)  # so that pre-training changes nothing else about a fit
        start = (
            EncoderWeights.load(self.width)
            if use_pretrained
            else EncoderWeights.random(self.width, DEPTH, own_rng)
        )
        self.encoder_start_ = start.including(traits_to_learn(seen, DEPTH), own_rng)
        network: Any = super()._start(train, rng)
        if "psi" in self.standardise:
            network["psi"].standardise(self._describe(seen[:: 1 + len(seen) // 2000]))
        return network

    def _encoder(self) -> GraphEncoder:
        return GraphEncoder(self.encoder_start_)

    def _describe(self, graphs: list[Graph]) -> Neighbourhoods:
        return find_neighbourhoods(graphs, self.encoder_start_.vocabulary, DEPTH)
