"""CausalGP: effects from a Gaussian process that learns the form of its own kernel."""
