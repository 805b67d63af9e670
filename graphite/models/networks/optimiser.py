"""AdamW for a stack of networks, from which members can leave."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.adamw import adamw


class StackedAdamW:
    """torch's fused update without its Optimizer class.

    That class imports torch's compiler, which takes seconds, and its bookkeeping costs more than
    the update of a small network does.
    """

    def __init__(self, weights: list[Tensor], learning_rate: float, weight_decay: float) -> None:
        self.weights, self.learning_rate, self.weight_decay = weights, learning_rate, weight_decay
        self.means = [torch.zeros_like(weight) for weight in weights]
        self.squares = [torch.zeros_like(weight) for weight in weights]
        self.steps = [torch.zeros((), device=weight.device) for weight in weights]

    @torch.no_grad()
    def step(self) -> None:
        """Use up the gradients, which every weight must have."""
        gradients: Any = [weight.grad for weight in self.weights]
        adamw(
            self.weights,
            gradients,
            self.means,
            self.squares,
            [],
            self.steps,
            fused=True,
            lr=self.learning_rate,
            weight_decay=self.weight_decay,
            beta1=0.9,
            beta2=0.999,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )
        for weight in self.weights:
            weight.grad = None

    def keep(self, members: np.ndarray) -> None:
        self.means = [moment[members] for moment in self.means]
        self.squares = [moment[members] for moment in self.squares]
