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
    return _Gaussian.apply(z, z.new_ones(z.shape[-2]) if counts is None else counts)


class _Gaussian(torch.autograd.Function):
    """By symmetry, the gradient takes one matrix product and two passes over the kernel."""

    @staticmethod
    def forward(ctx: Any, z: Tensor, counts: Tensor) -> Tensor:
        share = (counts / counts.sum())[None]
        z = z - share @ z
        half_norms = z.square().sum(-1, keepdim=True) / 2
        variance = 2 * share @ half_norms + _TINY  # half the mean of d²
        kernel = ((z / variance) @ z.mT).sub_(half_norms.div_(variance)).sub_(half_norms.mT)
        kernel.clamp_(min=-40).exp_()  # smaller values would be slow denormal numbers
        ctx.save_for_backward(z / variance, kernel)
        return kernel

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        z, kernel = ctx.saved_tensors
        pull = (gradients[0] + gradients[0].mT).mul_(kernel)
        return (pull @ z).sub_(pull.sum(-1, keepdim=True) * z), None


def nhsic(phi: Tensor, psi: Tensor, treatment: np.ndarray | None = None) -> Tensor:
    """Eq. 12: tr(KHLH) / (‖KH‖ ‖LH‖); 0 if either side is constant.

    Row i of `phi` goes with row `treatment[i]` of `psi`, by default row i. L is then needed only
    between distinct treatments.
    """
    n = phi.shape[-2]
    given = np.arange(n) if treatment is None else treatment
    one_hot = torch.as_tensor(given[:, None] == np.arange(psi.shape[-2])).to(phi)
    counts = one_hot.sum(0)
    k, ell = gaussian_kernel(phi), gaussian_kernel(psi, counts)
    centred = one_hot - counts / n  # H times the indicators
    trace = (((k @ centred).mT @ centred) * ell).sum((-2, -1))
    k_norm = torch.linalg.matrix_norm(k - k.mean(-1, keepdim=True))
    lh = ell - (ell @ (counts / n)).unsqueeze(-1)
    return trace / (k_norm.square() * (lh.square() @ counts @ counts) + 1e-6).sqrt()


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
