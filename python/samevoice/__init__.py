"""Speaker verification: is this recording that person's voice?

The names in `__init__.pyi` are imported when first used, so that a short job loads only what it needs.
"""

import lazy_loader

__version__ = "0.2.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
