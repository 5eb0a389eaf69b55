"""How held-out models fare on other acquisitions and on degraded scans, and whether the confidence knows.

python benchmarks/accuracy/confidence.py DATA RUN... > confidence.csv     each RUN with its own site held out
"""

import csv
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from monai.metrics import calibration_binning, compute_roc_auc
from scipy import ndimage, stats

from dgseg.data.split import find_cases
from dgseg.evaluation.metrics import dice
from dgseg.images.reading import read_scan
from dgseg.images.scan import Scan
from dgseg.segmenting.ensemble import Ensemble
from dgseg.segmenting.segmentation import as_fraction
from dgseg.training.run_record import RunRecord


def wide_field(image, truth, spacing, random):
    """400 mm, the gland far from the centre; mirrored gland-free strips of the scan, then air, fill the rest."""
    spare = np.rint(400 / spacing[:2]).astype(int) - image.shape[:2]
    strip = image.shape[0] // 4
    body = np.concatenate([image[:strip][::-1], image, image[-strip:][::-1]])
    padding = [(0, max(0, spare[0] - 2 * strip)), (spare[1] // 6, spare[1] - spare[1] // 6), (0, 0)]
    body = np.pad(body, padding)
    air = np.abs(random.normal(0, 0.01 * np.percentile(image, 99), body.shape))
    return body + air, np.pad(np.pad(truth, [(strip, strip), (0, 0), (0, 0)]), padding), spacing


def narrow_field(image, truth, spacing, random):
    """100 mm around the gland."""
    centre, half = np.argwhere(truth).mean(axis=0)[:2], 50 / spacing[:2]
    box = tuple(slice(max(0, int(c - h)), int(c + h)) for c, h in zip(centre, half, strict=True))
    return image[box], truth[box], spacing


def with_slices_of(mm):
    def resample(image, truth, spacing, random):
        depth = round(image.shape[2] * spacing[2] / mm)
        zoom = (1, 1, depth / image.shape[2])
        resampled = [ndimage.zoom(a.astype("f"), zoom, order=1, grid_mode=True, mode="nearest") for a in (image, truth)]
        return resampled[0], resampled[1] > 0.5, spacing / zoom

    return resample


def noise(image, level, spacing, random):
    deviation = 0.6 * level * np.percentile(image, 90)
    blobs = [ndimage.gaussian_filter(random.normal(size=image.shape), (*(0.6 / spacing[:2]), 0)) for _ in range(2)]
    return np.hypot(image + deviation * blobs[0] / blobs[0].std(), deviation * blobs[1] / blobs[1].std())


def motion(image, level, spacing, random):
    """Each line of k-space is acquired at a random displacement of up to 12 mm."""
    shifts = random.uniform(-1, 1, (image.shape[0], 1, image.shape[2])) * 12 * level / spacing[1]
    return np.abs(
        np.fft.ifft2(
            np.fft.fft2(image, axes=(0, 1)) * np.exp(-2j * np.pi * np.fft.fftfreq(image.shape[1])[:, None] * shifts),
            axes=(0, 1),
        )
    )


def blur(image, level, spacing, random):
    return ndimage.gaussian_filter(image, (*(5 * level / spacing[:2]), 0))


def shading(image, level, spacing, random):
    field = ndimage.zoom(random.normal(size=(7, 7)), np.array(image.shape[:2]) / 7)
    return image * np.exp(1.5 * level * field)[..., None]


ACQUISITIONS = {
    "400 mm off centre": wide_field,
    "100 mm field": narrow_field,
    "1 mm slices": with_slices_of(1),
    "5 mm slices": with_slices_of(5),
}
DEGRADATIONS = (noise, motion, blur, shading)


def versions(image, truth, spacing, number):
    """The scan as it is, one other acquisition, and two degradations at a uniformly drawn level."""
    random = np.random.default_rng(number)
    yield "clean", 0, image, truth, spacing
    name = list(ACQUISITIONS)[number % 4]
    yield name, 0, *ACQUISITIONS[name](image, truth, spacing, random)
    for degrade in (DEGRADATIONS[number % 4], DEGRADATIONS[(number + 2) % 4]):
        level = random.uniform(0.1, 1)
        yield degrade.__name__, level, degrade(image, level, spacing, random), truth, spacing


def near_boundary(truth, spacing):
    distance = ndimage.distance_transform_edt(truth, spacing) + ndimage.distance_transform_edt(~truth, spacing)
    return distance <= 5


def main(data, runs):
    rows, band = [], []
    for run in map(Path, runs):
        model = Ensemble.load(run)
        site = RunRecord.of(run).split["test"][0]["site"]
        for case in [case for case in find_cases(data, model.task) if case.site == site]:
            scan = read_scan(case.image)
            original = scan.pixels[0].astype("f"), case.read_mask(scan, model.task) > 0, scan.spacing
            for condition, level, image, truth, spacing in versions(*original, len(rows) // 4):
                result = model(Scan(image[None], scan.affine * [*(spacing / scan.spacing), 1]))
                scores = {"dice": dice(result.mask > 0, truth), "confidence": result.confidence}
                flagged = int(bool(result.review_reasons))
                rows.append(
                    {
                        "site": site,
                        "case": case.name,
                        "condition": condition,
                        "level": round(level, 2),
                        **{k: round(v, 4) for k, v in scores.items()},
                        "flagged": flagged,
                    }
                )
                if condition == "clean":
                    near = near_boundary(truth, spacing)
                    band.append(np.stack([as_fraction(result.levels[0][near]), truth[near]]))
    writer = csv.DictWriter(sys.stdout, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    report(rows, torch.from_numpy(np.concatenate(band, axis=1)))


def report(rows, band):
    clean = {(row["site"], row["case"]): row["dice"] for row in rows if row["condition"] == "clean"}
    by_condition = defaultdict(list)
    for row in rows:
        by_condition[row["condition"]].append(
            (row["dice"], row["dice"] - clean[row["site"], row["case"]], row["flagged"])
        )
    lines = [
        "{}: {} scans, Dice {:.3f} ({:+.3f} from clean), {:.0%} flagged".format(
            name, len(found), *np.mean(found, axis=0)
        )
        for name, found in by_condition.items()
    ]
    score, confidence, flagged = (np.array([row[key] for row in rows]) for key in ("dice", "confidence", "flagged"))
    is_clean, failed = np.array([row["condition"] == "clean" for row in rows]), score < 0.7
    predicted, observed, counts = calibration_binning(band[0][None, None], band[1][None, None])
    calibration_error = ((predicted - observed).abs() * counts).nansum() / counts.sum()
    lines += [
        f"Spearman {stats.spearmanr(confidence, score)[0]:.3f} over {len(rows)} scans; "
        f"{stats.spearmanr(confidence[is_clean], score[is_clean])[0]:.3f} over the clean ones",
        f"AUROC {compute_roc_auc(torch.tensor(-confidence), torch.tensor(failed).float()):.3f} for the {failed.sum()} "
        f"with Dice below 0.7, of which {flagged[failed].sum()} are flagged",
        f"Calibration error within 5 mm of the true boundary: {calibration_error:.3f}",
    ]
    print("\n".join(lines), file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
