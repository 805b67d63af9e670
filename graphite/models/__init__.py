"""Models of the outcomes of many treatments. They share one `fit` and `predict`."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
