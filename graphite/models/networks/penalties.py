"""How much representations say about each other. Inputs are (..., rows, width)."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

_TINY = 1e-12


def gaussian_kernel(z: Tensor, counts: Tensor | None = None) -> Tensor:
    """exp(-d² / mean d²) between rows, each standing for `counts` rows of the batch.

    The bandwidth is outside the gradient, and makes the kernel blind to the scale of `z`.
    """
    share = (torch.ones_like(z[..., 0]) if counts is None else counts).unsqueeze(-1)
    share = share / share.sum(-2, keepdim=True)
    z = z - (z.detach() * share).sum(-2, keepdim=True)
    variance = (z.detach().square() * share).sum((-2, -1), keepdim=True)
    return _Gaussian.apply(z / (variance + _TINY).sqrt())


class _Gaussian(torch.autograd.Function):
    """exp(-d² / 2). By symmetry its gradient takes one matrix product and two passes."""

    @staticmethod
    def forward(ctx: Any, z: Tensor) -> Tensor:
        half_norms = z.square().sum(-1, keepdim=True) / 2
        kernel = (z @ z.mT).sub_(half_norms).sub_(half_norms.mT).clamp_(min=-40).exp_()
        ctx.save_for_backward(z, kernel)
        return kernel

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        z, kernel = ctx.saved_tensors
        pull = (gradients[0] + gradients[0].mT).mul_(kernel)
        return pull @ z - pull.sum(-1, keepdim=True) * z


def nhsic(phi: Tensor, psi: Tensor, treatment: np.ndarray | None = None) -> Tensor:
    """Eq. 12: tr(KHLH) / (‖KH‖ ‖LH‖); 0 if either side is constant.

    Row i of `phi` goes with row `treatment[i]` of `psi`, by default row i. L is then needed only
    between distinct treatments.
    """
    n = phi.shape[-2]
    given = torch.as_tensor(np.arange(n) if treatment is None else treatment, device=phi.device)
    one_hot = torch.nn.functional.one_hot(given, psi.shape[-2]).to(phi.dtype)
    counts = one_hot.sum(0)
    k, ell = gaussian_kernel(phi), gaussian_kernel(psi, counts)
    kh = k - k.mean(-1, keepdim=True)
    lh = ell - (ell @ counts / n).unsqueeze(-1)
    trace = ((one_hot.T @ kh @ one_hot) * lh.mT).sum((-2, -1))
    squared_norms = kh.square().sum((-2, -1)) * (lh.square() @ counts @ counts)
    return trace / (squared_norms + 1e-6).sqrt()


def mmd_to_control(phi: Tensor, treatment: np.ndarray, control: int) -> Tensor:
    """The squared MMD between each treatment's rows and the control's, averaged over treatments."""
    present, group, counts = np.unique(treatment, return_inverse=True, return_counts=True)
    means = (group == np.arange(len(present))[:, None]) / counts[:, None]
    contrasts = means - means[present == control] if control in present else 0 * means
    weights = torch.as_tensor(contrasts, dtype=phi.dtype, device=phi.device)
    return (
        gaussian_kernel(phi).flatten(-2)
        @ (weights.T @ weights).flatten()
        / max(len(present) - 1, 1)
    )
