"""The runner of cached tasks, and a notebook's view of the repository."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
