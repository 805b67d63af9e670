"""The Gaussian-process core: features of units, the kernel's weights, and the posterior."""
