"""Photographs as cameras and editors write them."""

import numpy as np
import pytest
import SimpleITK
from image_files import cut, write_deep_png, zero_a_block
from PIL import Image, TiffImagePlugin

from dgseg.errors import InputError
from dgseg.images.reading import open_photo, read_scan
from dgseg.images.scan import Scan
from support import eye

PHOTO = eye(3, size=(120, 300))[0]
ROWS = np.asarray(PHOTO)
TIFFS = [("a.tif", {"compression": way}) for way in ("raw", "tiff_lzw", "tiff_adobe_deflate", "packbits")]
LOSSLESS = [("a.png", {}), ("a.bmp", {}), ("a.ppm", {}), ("a.jp2", {}), ("a.webp", {"lossless": True}), *TIFFS]
LOSSY = [("a.jpg", {}), ("a.jpg", {"progressive": True}), ("a.gif", {}), ("a.tif", {"compression": "jpeg"})]


def rows_of(path):
    return read_scan(path).pixels[..., 0].T


@pytest.mark.parametrize(("name", "options"), LOSSLESS)
def test_a_lossless_format_gives_the_same_pixels(tmp_path, name, options):
    PHOTO.save(tmp_path / name, **options)
    assert np.array_equal(rows_of(tmp_path / name), ROWS)
    assert np.array_equal(open_photo(tmp_path / name), ROWS)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("name", "options"), LOSSLESS + LOSSY)
@pytest.mark.parametrize("share", [0.001, 0.6, 0.98])
def test_a_cut_file_fails_quietly(tmp_path, capfd, name, options, share):
    PHOTO.save(tmp_path / name, **options)
    cut(tmp_path / name, share)
    with pytest.raises(InputError, match=r"(cut short|damaged).*xport it again"):
        read_scan(tmp_path / name)
    assert capfd.readouterr().err == ""


def test_a_jpeg_whose_download_stopped_fails(tmp_path):
    PHOTO.save(tmp_path / "a.jpg", quality=95)
    content = (tmp_path / "a.jpg").read_bytes()
    (tmp_path / "padded.jpg").write_bytes(content + bytes(1000))
    (tmp_path / "stopped.jpg").write_bytes(content[:3000].ljust(10 * len(content), b"\0"))
    assert np.array_equal(rows_of(tmp_path / "padded.jpg"), rows_of(tmp_path / "a.jpg"))
    with pytest.raises(InputError, match="cut short"):
        read_scan(tmp_path / "stopped.jpg")


@pytest.mark.parametrize(("name", "options"), [("a.png", {"compress_level": 0}), ("a.png", {}), TIFFS[2]])
@pytest.mark.parametrize("at", [0.3, 0.97])
def test_a_failed_checksum_fails(tmp_path, capfd, name, options, at):
    PHOTO.save(tmp_path / name, **options)
    zero_a_block(tmp_path / name, at, length=8)
    with pytest.raises(InputError, match="again"):
        read_scan(tmp_path / name)
    assert capfd.readouterr().err == ""


def write_deep(path, rows):
    if path.suffix == ".png":
        return write_deep_png(path, rows)
    image = SimpleITK.GetImageFromArray(rows, isVector=True)
    SimpleITK.WriteImage(
        image, path, useCompression=path.stem == "packed", compressor="" if path.stem == "a" else "LZW"
    )
    return path


@pytest.mark.parametrize("name", ["a.png", "a.tif", "packed.tif"])
@pytest.mark.parametrize("bits", [8, 10, 12, 16])
def test_deep_colour_keeps_every_bit_on_the_scale_of_8_bits(tmp_path, name, bits):
    step = 2 ** (bits - 8)
    fine = np.random.default_rng(0).integers(0, step, ROWS.shape)
    path = write_deep(tmp_path / name, (ROWS.astype(int) * step + fine).astype(np.uint16))
    assert np.array_equal(rows_of(path), ROWS + fine / step)
    assert read_scan(path).fingerprint() == Scan(ROWS.T[..., None], np.eye(4), is_photo=True).fingerprint()


@pytest.mark.parametrize("channels", [1, 3])
def test_deep_transparent_pixels_are_black(tmp_path, channels):
    alpha = np.full((*ROWS.shape[:2], 1), 65535)
    alpha[:9] = 0
    path = write_deep_png(tmp_path / "a.png", np.dstack([ROWS[..., :channels].astype(int) * 16, alpha]))
    assert np.array_equal(rows_of(path)[..., :channels], ROWS[..., :channels] * (alpha > 0))


@pytest.mark.parametrize("thumbnail_first", [False, True])
def test_a_tiff_thumbnail_is_passed_over(tmp_path, thumbnail_first):
    pages = [PHOTO, PHOTO.reduce(4)]
    first, second = reversed(pages) if thumbnail_first else pages
    first.save(tmp_path / "a.tif", save_all=True, append_images=[second])
    assert np.array_equal(rows_of(tmp_path / "a.tif"), ROWS)


def test_a_large_page_that_calls_itself_a_preview_is_passed_over(tmp_path):
    with TiffImagePlugin.AppendingTiffWriter(tmp_path / "a.tif", new=True) as file:
        for page, kind in ((PHOTO.resize((100, 250)), 1), (PHOTO, 0)):
            page.save(file, "TIFF", tiffinfo={254: kind})
            file.newFrame()
    assert np.array_equal(rows_of(tmp_path / "a.tif"), ROWS)


@pytest.mark.parametrize("name", ["a.tif", "a.gif"])
def test_a_stack_of_pictures_is_refused(tmp_path, name):
    PHOTO.save(tmp_path / name, save_all=True, append_images=[PHOTO.rotate(180)])
    with pytest.raises(InputError, match="several pages"):
        read_scan(tmp_path / name)


def test_a_camera_jpeg_with_a_preview_and_a_printers_cmyk(tmp_path):
    PHOTO.save(tmp_path / "camera.jpg", "MPO", save_all=True, append_images=[PHOTO.rotate(180)], quality=95)
    PHOTO.convert("CMYK").save(tmp_path / "print.jpg", quality=95)
    PHOTO.convert("CMYK").save(tmp_path / "print.tif")
    for name in ("camera.jpg", "print.jpg", "print.tif"):
        assert np.abs(rows_of(tmp_path / name) - ROWS.astype(int)).mean() < 3


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.jpg"])
@pytest.mark.parametrize(("tag", "degrees"), [(1, 0), (3, 180), (6, 90), (8, 270), (0, 0)])
def test_the_exif_turn_is_applied_and_noted(tmp_path, name, tag, degrees):
    exif = Image.Exif()
    exif[274] = tag
    PHOTO.rotate(degrees, expand=True).save(tmp_path / name, exif=exif)
    assert np.abs(rows_of(tmp_path / name) - ROWS.astype(int)).mean() < 3
    assert read_scan(tmp_path / name).exif_orientation == (tag or 1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("side", [9_000, 10_000, 20_000])
def test_a_huge_picture_is_refused_by_its_header(tmp_path, side):
    (tmp_path / "a.pgm").write_bytes(b"P5 %d %d 255\n" % (side, side))
    with pytest.raises(InputError, match="over the limit of 80,000,000"):
        read_scan(tmp_path / "a.pgm")
