"""Whether a model has trained on a case, so that its score must not pass for a held-out one."""

from ..images.likeness import is_copy
from ..model.provenance import Provenance


def was_seen(provenance: Provenance, site: str, fingerprint: str, likeness: str) -> bool:
    """By the name of its site, by its very pixels, or as a rescaled, cropped or re-encoded copy."""
    return provenance.has_seen(site, fingerprint) or is_copy(likeness, provenance.likenesses)
