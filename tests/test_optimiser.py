import numpy as np
import pytest
import torch

import graphite as gi
from graphite.models.networks.optimiser import StackedAdamW


def test_each_member_follows_torchs_adamw_even_after_others_leave():
    start = torch.tensor(np.random.default_rng(1000).normal(size=(3, 4)), dtype=torch.float32)
    stack, alone = start.clone().requires_grad_(), start[2].clone().requires_grad_()
    ours = StackedAdamW([stack], learning_rate=0.05, weight_decay=0.3)
    theirs = torch.optim.AdamW([alone], lr=0.05, weight_decay=0.3)
    for step in range(20):
        if step == 10:
            stack.data = stack.data[[0, 2]]
            ours.keep(np.array([0, 2]))
        theirs.zero_grad()
        for weights, optimiser in [(stack, ours), (alone, theirs)]:
            (3 * weights).sin().sum().backward()
            optimiser.step()
    torch.testing.assert_close(stack[1], alone)
    assert (alone - start[2]).abs().max() > 0.1


@pytest.mark.parametrize("setting", ["treatment_pace", "weight_decay"])
def test_a_negative_rate_is_refused(setting):
    X = np.random.default_rng(1000).normal(size=(40, 2))
    with pytest.raises(ValueError, match=f"{setting} must be 0 or more"):
        gi.TARNet(**{setting: -1}).fit(X, ["CCO", "CCN"] * 20, X[:, 0])
