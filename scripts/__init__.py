"""dgseg: segmentation that holds up at an unseen site, and shows where it is unsure.

The public names are listed in `__init__.pyi`. Each loads on first use, so the command line starts at once.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
