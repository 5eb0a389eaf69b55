"""What a set of weights has been trained on."""

import hashlib
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ..system.files import read_record, write_record

PROVENANCE_FILE = "provenance.json"
UNNAMED_SITE = "site"
_FORMAT_VERSION = 2  # version 1 has no likenesses


@dataclass
class Provenance:
    """Kept beside the weights, and inherited by fine-tuning, so that a seen site cannot pass for held out.

    Attributes:
        site_hashes: not names, since a folder that passes for a site may be a patient's.
        fingerprints: hashes of the training images, which recognise them under any other name.
        appearance: for photographs, the mean and spread of their texture as these weights see it.
        likenesses: of the training images, which recognise their rescaled, cropped or re-encoded copies.
    """

    task: str
    site_hashes: list[str] = field(default_factory=list)
    fingerprints: list[str] = field(default_factory=list)
    appearance: dict[str, Any] | None = None
    likenesses: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, weights: Path) -> "Provenance":
        return cls(**read_record(weights.with_name(PROVENANCE_FILE), newest=_FORMAT_VERSION))

    def write_beside(self, weights: Path) -> None:
        write_record(weights.with_name(PROVENANCE_FILE), asdict(self), version=_FORMAT_VERSION)

    def extended(
        self, task: str, sites: Iterable[str], fingerprints: Iterable[str], likenesses: Iterable[str] = ()
    ) -> "Provenance":
        hashes = {*self.site_hashes, *(_hash(site) for site in sites if site != UNNAMED_SITE)}
        return Provenance(
            task,
            sorted(hashes),
            sorted({*self.fingerprints, *fingerprints}),
            likenesses=sorted({*self.likenesses, *likenesses}),
        )

    def has_seen(self, site: str, fingerprint: str) -> bool:
        return fingerprint in self.fingerprints or _hash(site) in self.site_hashes


def _hash(site: str) -> str:
    return hashlib.sha256(ascii(site.casefold()).encode()).hexdigest()[:8]
