"""Small image files, as other programs write them."""

import struct
import zlib

import nibabel
import numpy as np
import SimpleITK

AFFINE = np.diag([-1.4, -1.4, 3.0, 1.0])


def write_volume(path, voxels, affine=AFFINE, compressed=False):
    """In the format of the suffix: NRRD and MetaImage by SimpleITK, the rest by nibabel."""
    if path.suffix not in (".nrrd", ".nhdr", ".mha", ".mhd"):
        nibabel.save(nibabel.Nifti1Image(voxels, affine), path)
        return path
    lps = np.diag([-1, -1, 1]) @ affine[:3]
    spacing = np.linalg.norm(lps[:, :3], axis=0)
    image = SimpleITK.GetImageFromArray(voxels.T)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((lps[:, :3] / spacing).ravel().tolist())
    image.SetOrigin(lps[:, 3].tolist())
    SimpleITK.WriteImage(image, path, useCompression=compressed)
    return path


def write_deep_png(path, rows):
    """Colour, or grey with alpha, at 16 bits a channel, which Pillow cannot write."""
    height, width, channels = rows.shape
    header = struct.pack(">IIBBBBB", width, height, 16, {2: 4, 3: 2, 4: 6}[channels], 0, 0, 0)
    lines = b"".join(b"\0" + row.astype(">u2").tobytes() for row in rows)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(lines), b"IEND"]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    return path


def zero_a_block(path, at=0.5, length=64):
    content = bytearray(path.read_bytes())
    start = int(at * len(content))
    content[start : start + length] = bytes(length)
    path.write_bytes(content)


def cut(path, share=0.6):
    content = path.read_bytes()
    path.write_bytes(content[: int(share * len(content))])
