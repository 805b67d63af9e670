"""Who benefits from which treatment. Names load on first use, so that forests never load torch."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
