"""What an MR frame shows, and whether that is T2 weighting."""

import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass

from pydicom import Dataset

from .elements import number, text, words

_MIN_T2_ECHO_MS, _MIN_T2_REPETITION_MS = 60, 1000
# Scanners write 0, or some other small number, where there was no inversion.
_MIN_INVERSION_MS = 50
_DIFFUSION_TYPES = {"DIFFUSION", "DIFFUSION MAP", "ADC", "EADC", "TRACEW", "TRACE", "CALC_BVALUE", "FA", "ISOTROPIC"}
_COMPLEX_PART_TYPES = {"P", "PHASE", "PHASE MAP", "R", "REAL", "I", "IMAGINARY"}
_OTHER_DIXON_TYPES = {"FAT", "F", "OPP_PHASE", "OUT_OF_PHASE", "OP"}
_DIFFUSION_SEQUENCE = re.compile(r"\*?(ep|re)_b\d|dwi", re.IGNORECASE)
# Older Siemens and Philips scanners keep the b-value only in an element of their own.
_SIEMENS_CREATOR, _SIEMENS_B_VALUE = 0x0019_0010, 0x0019_100C
_PHILIPS_CREATOR, _PHILIPS_B_VALUE = 0x2001_0010, 0x2001_1003


def whole_word(pattern: str) -> re.Pattern[str]:
    """Matches in a series description, where digits and underscores part words as spaces do."""
    return re.compile(f"(?<![a-z])({pattern})(?![a-z])", re.IGNORECASE)


NAMED_T2 = re.compile(r"t2(?!\*|[ _-]?star)", re.IGNORECASE)
_NAMED_DIFFUSION = whole_word("[a-z]?dwi|dwibs|dti|diff|diffusion|[de]{0,2}adc|tracew?")
_NAMED_SPIN_ECHO = whole_word("tse|(fr)?fse")
_NAMED_MAP = whole_word(r"[tr][12]\*?[ _-]?map(s|ping)?")
_NAMED_INVERSION = whole_word("w?(stir|tirm|flair)")
_NAMED_FAT_INVERSION = whole_word("spair|spir|aspir")


@dataclass(frozen=True)
class Contrast:
    """Times are in milliseconds, and 0 where the header has none.

    Attributes:
        types: the words of its image type; in an enhanced file, of its frame type, contrast and component.
    """

    types: frozenset[str]
    echo_ms: float
    repetition_ms: float
    inversion_ms: float
    is_inverted: bool
    is_echo_planar: bool
    is_diffusion: bool

    @property
    def is_map(self) -> bool:
        return any(word.endswith("MAP") or word == "QUANTITY" for word in self.types - _COMPLEX_PART_TYPES)

    @property
    def is_complex_part(self) -> bool:
        """Whether it is the phase, or the real or imaginary part, in place of the magnitude."""
        return bool(self.types & _COMPLEX_PART_TYPES)


def read_contrast(fields: Dataset) -> Contrast:
    types = words(fields, "FrameType") or words(fields, "ImageType")
    types |= words(fields, "AcquisitionContrast") | words(fields, "ComplexImageComponent")
    sequence = words(fields, "ScanningSequence")
    sequence_name = text(fields, "SequenceName") or text(fields, "PulseSequenceName")
    return Contrast(
        types,
        echo_ms=number(fields, "EffectiveEchoTime") or number(fields, "EchoTime"),
        repetition_ms=number(fields, "RepetitionTime"),
        inversion_ms=number(fields, "InversionTimes") or number(fields, "InversionTime"),
        is_inverted="IR" in sequence or text(fields, "InversionRecovery") == "YES",
        is_echo_planar="EP" in sequence or text(fields, "EchoPlanarPulseSequence") == "YES",
        is_diffusion=bool(types & _DIFFUSION_TYPES or _has_b_value(fields) or _DIFFUSION_SEQUENCE.match(sequence_name)),
    )


def _has_b_value(fields: Dataset) -> bool:
    # Philips writes a b-value of 0 in every series, so only a larger one says anything.
    if number(fields, "DiffusionBValue") > 0:
        return True
    if text(fields, _SIEMENS_CREATOR) == "SIEMENS MR HEADER":
        return bool(text(fields, _SIEMENS_B_VALUE).strip("0."))
    if text(fields, _PHILIPS_CREATOR).upper() == "PHILIPS IMAGING DD 001" and _PHILIPS_B_VALUE in fields:
        stored = fields.get_item(_PHILIPS_B_VALUE).value
        return isinstance(stored, bytes) and len(stored) == 4 and struct.unpack("<f", stored)[0] >= 1
    return False


def why_another_sequence(contrasts: Sequence[Contrast], description: str) -> str:
    """Why these frames are no T2 scan although their echo time may be as long, or ""."""
    # "T2 TSE matched to DWI" is a T2 scan.
    is_named_t2 = NAMED_T2.search(description) and _NAMED_SPIN_ECHO.search(description)
    if any(one.is_diffusion for one in contrasts) or (_NAMED_DIFFUSION.search(description) and not is_named_t2):
        return "a diffusion series"
    if any(one.is_echo_planar for one in contrasts):
        return "a diffusion or other echo-planar series"
    if any(one.is_map for one in contrasts) or _NAMED_MAP.search(description):
        return "a computed map or a mapping series, not a T2-weighted image"
    if any(one.is_complex_part for one in contrasts):
        return "a phase, real or imaginary image"
    if any(one.types & _OTHER_DIXON_TYPES for one in contrasts):
        return "a fat-only or opposed-phase image"
    return ""


def why_not_t2_weighted(contrast: Contrast, description: str) -> str:
    echo, repetition = contrast.echo_ms, contrast.repetition_ms
    if echo and repetition and not has_t2_timing(contrast):
        return f"not T2-weighted (echo time {echo:g} ms, repetition {repetition:g} ms)"
    # SPAIR inverts only the fat, and leaves the contrast of other tissue as it is.
    has_inversion = contrast.is_inverted or contrast.inversion_ms >= _MIN_INVERSION_MS
    if _NAMED_INVERSION.search(description) or (has_inversion and not _NAMED_FAT_INVERSION.search(description)):
        return "an inversion recovery series, such as STIR or FLAIR"
    if (echo and repetition) or "T2" in contrast.types or NAMED_T2.search(description):
        return ""
    return "not known to be T2-weighted: it has no echo time, and no T2 in its description"


def has_t2_timing(contrast: Contrast) -> bool:
    return contrast.echo_ms >= _MIN_T2_ECHO_MS and contrast.repetition_ms >= _MIN_T2_REPETITION_MS
