"""Figures in one style. Each function takes tables, and returns a matplotlib object."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
