"""The itk package, imported on first use."""

import warnings
from typing import Any


def import_itk() -> Any:
    # Importing itk takes seconds, so only files that need it pay.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        import itk
    return itk
