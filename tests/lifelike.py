"""Drawings with enough anatomy for the shipped weights: an axial T2 pelvis and a fundus photograph."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

PELVIS_SPACING_MM = (0.8, 0.8, 3.6)


def _texture(random, shape, sigma):
    field = ndimage.gaussian_filter(random.standard_normal(shape), sigma)
    return field / field.std()


def pelvis(seed):
    """An image, the gland's mask and their affine. The axes run to the left, to the back and to the head."""
    random, shape = np.random.default_rng(seed), (200, 200, 20)
    axes = [(np.arange(count) - count / 2) * mm for count, mm in zip(shape, PELVIS_SPACING_MM, strict=True)]
    position = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1) - random.uniform(-1, 1, 3) * (8, 8, 2)

    def texture(mm):
        return _texture(random, shape, mm / np.array(PELVIS_SPACING_MM))

    lumps = 0.03 * texture(6)

    def oval(centre, radii):
        return np.linalg.norm((position - centre) / radii, axis=-1) + lumps < 1

    fat, muscle, bone, urine, wall = 0.75, 0.14, 0.55, 0.95, 0.2
    image = fat + 0.12 * texture(1.2)
    for side in (-1, 1):
        image[oval((side * 50, 8, 0), (14, 45, 200))] = muscle  # obturator
        image[oval((side * 29, 24, -22), (5, 30, 35))] = muscle  # levator
        image[oval((side * 70, 75, 0), (45, 22, 200))] = muscle  # gluteus
        for centre, radii in (((side * 76, 0, 0), (15, 35, 200)), ((side * 22, -50, -8), (21, 9, 28))):
            image[oval(centre, np.add(radii, 2))] = muscle / 2
            image[oval(centre, radii)] = bone
    image[oval((0, -18, 38), (36, 30, 22))] = wall
    image[oval((0, -18, 38), (32, 26, 18))] = urine
    image[oval((0, 34, 0), (15, 13, 200))] = wall  # rectum
    image[oval((0, 34, 0), (10, 8, 200))] = 0.05
    radii = random.uniform((22, 17, 18), (26, 20, 21))
    gland, transition = oval((0, 0, 0), radii), oval((0, -4, 2), radii * (0.72, 0.74, 0.85))
    image[oval((0, 0, 0), radii + 1)] = 0.3  # capsule
    image[gland] = (0.68 + 0.08 * texture(1))[gland]
    image[gland & transition] = (0.4 + 0.1 * texture(1.3))[gland & transition]
    image[gland & oval((0, -radii[1], 0), (11, 6, 30))] = wall  # fibromuscular stroma
    image = ndimage.gaussian_filter(image, (0.8, 0.8, 0.3)) + 0.025 * random.standard_normal(shape)
    affine = np.diag([*np.multiply(PELVIS_SPACING_MM, (-1, -1, 1)), 1])
    return (800 * np.abs(image)).astype(np.int16), gland, affine


def retina(seed, side=640):
    """A whole photograph with its disc off centre, and the masks of disc and cup as (rows, columns)."""
    random, shape = np.random.default_rng(seed), (side, side)
    position = np.moveaxis(np.indices(shape), 0, -1) / side
    centre, radius = random.uniform((0.45, 0.26), (0.55, 0.34)), random.uniform(0.065, 0.075)
    from_disc = np.linalg.norm((position - centre) / (1.06, 1), axis=-1) / radius
    disc, cup = from_disc < 1, from_disc < random.uniform(0.5, 0.6)
    from_middle = np.linalg.norm(position - 0.5, axis=-1)
    macula = np.exp(-np.sum((position - centre - (0, 0.33)) ** 2, axis=-1) / 0.006)
    shade = 1 - 1.3 * from_middle**2 - 0.35 * macula + 0.025 * _texture(random, shape, 4)
    image = shade[..., None] * (165, 80, 40)
    for part, colour in ((disc, (225, 135, 70)), (cup, (250, 205, 130))):
        image += ndimage.gaussian_filter(part.astype(float), 2.5)[..., None] * (colour - image)
    vessels = Image.new("L", shape)
    for angle in (0.1, -0.4, -1.1, np.pi - 0.1, np.pi + 0.4, np.pi + 1.1, 0.5, np.pi - 0.5):
        headings = angle + np.cumsum(random.normal(0, 0.09, 60))
        steps = 0.008 * np.stack([np.cos(headings), np.sin(headings)], axis=-1)
        path = (centre - (0, 0.3 * radius) + np.cumsum(steps, axis=0)) * side
        ImageDraw.Draw(vessels).line([(x, y) for y, x in path], fill=255, width=int(random.integers(2, 5)))
    image *= 1 - ndimage.gaussian_filter(np.asarray(vessels) / 255, 1)[..., None] * (0.2, 0.5, 0.45)
    image = (image + random.normal(0, 2, image.shape)) * (from_middle < 0.48)[..., None]
    return Image.fromarray(image.clip(0, 255).astype(np.uint8)), disc, cup
