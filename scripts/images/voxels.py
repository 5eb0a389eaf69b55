"""Reading the voxels that a header promises: all of them, with the file's checksum tested, in bounded memory."""

import bz2
import io
import math
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np

from ..errors import InputError

Packing = Literal["raw", "deflate", "bzip2"]  # deflate is gzip or zlib

CUT_SHORT = "it is cut short. Copy or export it again"
DAMAGED = "it is damaged: its compressed data fails its own check. Copy or export it again"
GZIP_MAGIC = b"\x1f\x8b"

_MEGABYTE = 1 << 20
_BLOCK_BYTES, _BLOCK_VOXELS, _PACKED_BYTES = _MEGABYTE, 1 << 18, 1 << 16  # read at a time
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
# Noise keeps an image from shrinking this much. A mask does, and then needs only a byte for each voxel.
_MAX_IMAGE_COMPRESSION, _LARGE_BYTES = 100, 512 * _MEGABYTE
# What may lie before or after the voxels.
_MAX_OTHER_BYTES = 256 * _MEGABYTE


@contextmanager
def unpacking(stream: IO[bytes], packing: Packing) -> Iterator[IO[bytes]]:
    """The rest of `stream`, unpacked. Leaving the block reads on to the checksum, which lies at the end."""
    if packing == "raw":
        yield stream
        return
    unpacked: IO[bytes] = bz2.open(stream) if packing == "bzip2" else io.BufferedReader(_Inflated(stream))  # noqa: SIM115
    try:
        with unpacked:
            yield unpacked
            skip(unpacked, _MAX_OTHER_BYTES)
            if unpacked.read(1):
                raise InputError("it holds far more data than its header says. Export it again")
    except EOFError:
        raise InputError(CUT_SHORT) from None
    except (zlib.error, OSError) as error:
        # bzip2 reports damage as an OSError without a number.
        if getattr(error, "errno", None):
            raise
        raise InputError(DAMAGED) from None


def skip(stream: IO[bytes], count: int) -> None:
    """Pass over up to `count` bytes."""
    if not 0 <= count <= _MAX_OTHER_BYTES:
        raise InputError(f"its header is damaged: it has the voxels begin at byte {count:,}. Export it again")
    while count and (block := stream.read(min(count, _BLOCK_BYTES))):
        count -= len(block)


def read_voxels(
    stream: IO[bytes],
    file: Path,
    shape: tuple[int, ...],
    stored: np.dtype,
    rescale: Callable[[np.ndarray], np.ndarray] | None = None,
) -> np.ndarray:
    """The next voxels of `stream`, which reads `file`, first axis fastest. Rescaled voxels become float32."""
    count = math.prod(shape)
    kept = np.dtype(np.float32) if rescale else stored.newbyteorder("=")
    must_be_mask = count * kept.itemsize > max(_LARGE_BYTES, _MAX_IMAGE_COMPRESSION * file.stat().st_size)
    # Memory is taken only as it is filled, so a header without voxels costs none.
    voxels = np.empty(count, np.uint8 if must_be_mask else kept)
    for start in range(0, count, _BLOCK_VOXELS):
        target = voxels[start : start + _BLOCK_VOXELS]
        content = stream.read(target.size * stored.itemsize)
        if len(content) < target.size * stored.itemsize:
            promised, found = count * stored.itemsize, start * stored.itemsize + len(content)
            raise InputError(f"its header promises {promised:,} bytes of voxels and it has {found:,}, so {CUT_SHORT}")
        block = np.frombuffer(content, stored)
        block = rescale(block) if rescale else block
        with np.errstate(invalid="ignore", over="ignore"):
            target[:] = block
        if must_be_mask and not np.array_equal(target, block):
            raise InputError(
                f"its header promises {count * stored.itemsize // _MEGABYTE:,} MB of voxels, and the file is too small "
                "for a scan of that size. If it is cut short, copy it again; if it is whole, save it uncompressed"
            )
    return voxels.reshape(shape, order="F")


class _Inflated(io.RawIOBase):
    """Python's gzip module reads neither zlib streams, which MetaImage and TIFF hold, nor files with a padded end."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._inflater = stream, zlib.decompressobj(_GZIP_OR_ZLIB)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            if self._inflater.eof:
                # bgzip and other parallel packers write many gzip streams in a row.
                packed = self._inflater.unused_data + self._stream.read(len(GZIP_MAGIC))
                if not packed.startswith(GZIP_MAGIC):
                    return 0
                self._inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
            else:
                packed = self._inflater.unconsumed_tail or self._stream.read(_PACKED_BYTES)
            if unpacked := self._inflater.decompress(packed, len(buffer)):
                buffer[: len(unpacked)] = unpacked
                return len(unpacked)
            if not packed and not self._inflater.eof:
                raise EOFError
