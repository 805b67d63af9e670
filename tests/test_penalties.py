import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from graphite.models.networks.penalties import mmd_to_control, nhsic


def kernel(z):
    squared = (z[:, None] - z[None]).square().sum(-1)
    return torch.exp(-squared / squared.detach().mean())


def equation_12(phi, psi):
    centring = torch.eye(len(phi), dtype=phi.dtype) - 1 / len(phi)
    kh, lh = kernel(phi) @ centring, kernel(psi) @ centring
    return torch.trace(kh @ lh) / (kh.norm() * lh.norm())


def batch(seed):
    rng = np.random.default_rng(seed)
    phi, psi = (torch.tensor(rng.normal(size=(n, 3)), requires_grad=True) for n in (30, 5))
    return phi, psi, rng.permutation(np.append(np.arange(5), rng.integers(5, size=25)))


def assert_same_value_and_gradient(ours, theirs, inputs):
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(
        torch.autograd.grad(ours, inputs), torch.autograd.grad(theirs, inputs)
    )


@given(st.integers(0, 10_000))
def test_nhsic_equals_equation_12(seed):
    phi, psi, given = batch(seed)
    assert_same_value_and_gradient(nhsic(phi, psi, given), equation_12(phi, psi[given]), [phi, psi])


@given(st.integers(0, 10_000))
def test_mmd_equals_a_loop_over_treatments(seed):
    phi, _, given = batch(seed)
    k, control = kernel(phi), given == 2
    each = [
        k[rows][:, rows].mean() + k[control][:, control].mean() - 2 * k[rows][:, control].mean()
        for rows in (given == t for t in [0, 1, 3, 4])
    ]
    assert_same_value_and_gradient(mmd_to_control(phi, given, 2), torch.stack(each).mean(), [phi])


def test_nhsic_ignores_scale_and_sees_dependence_without_correlation():
    a, b = torch.tensor(np.random.default_rng(0).normal(size=(2, 300, 1)))
    assert nhsic(1000 * a, b / 1000).item() == pytest.approx(nhsic(a, b).item(), rel=1e-4)
    assert nhsic(a, a**2) > 10 * nhsic(a, b)


def test_a_batch_with_one_drug_has_no_penalty():
    phi, psi, _ = batch(0)
    one_drug = np.zeros(len(phi), int)
    penalty = nhsic(phi, psi[:1], one_drug) + mmd_to_control(phi, one_drug, 3)
    assert penalty == 0
    assert all(gradient.isfinite().all() for gradient in torch.autograd.grad(penalty, [phi, psi]))
