"""The parts of GraphGP: kernels, their weights, the selection model, and the posterior."""
