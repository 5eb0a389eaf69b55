"""Train nnU-Net 2d for a fixed time with one site held out, and segment that site. Needs nnunetv2, not dgseg.

python benchmarks/speed/train_nnunet.py DATA SITE OUT [MINUTES]
dgseg evaluate DATA --site SITE --predictions OUT/predictions

It keeps its own plan, augmentation and optimiser. The batch is cut to 2, and the learning rate's schedule runs on the
clock. Preprocessing is not charged to it, it spends nothing on validation, and its masks keep their largest piece.
It predicts without mirroring, which on a CPU takes four times as long.
"""

import json
import os
import sys
import time
from pathlib import Path

import nibabel
import numpy as np
import torch
from timing import run, scans_in

DATASET = "Dataset001_Prostate"


def write_dataset(data, held_out, raw):
    scans = [scan for site in sorted(data.iterdir()) if site.name != held_out for scan in scans_in(site)]
    for folder in ("imagesTr", "labelsTr"):
        (raw / folder).mkdir(parents=True)
    for number, scan in enumerate(scans):
        (raw / "imagesTr" / f"case{number}_0000.nii.gz").symlink_to(scan.resolve())
        label = nibabel.load(next(scan.parent.glob(scan.name.replace(".nii", "_[sS]egmentation.nii"))))
        gland = nibabel.Nifti1Image((np.asarray(label.dataobj) > 0).astype("u1"), label.affine)
        nibabel.save(gland, raw / "labelsTr" / f"case{number}.nii.gz")
    described = {"channel_names": {"0": "T2"}, "labels": {"background": 0, "prostate": 1}, "file_ending": ".nii.gz"}
    (raw / "dataset.json").write_text(json.dumps({**described, "numTraining": len(scans)}))


def train(preprocessed, seconds):
    from nnunetv2.training.nnUNetTrainer.nnUNetTrainer import nnUNetTrainer

    plans, dataset = (json.loads((preprocessed / f"{name}.json").read_text()) for name in ("nnUNetPlans", "dataset"))
    plans["configurations"]["2d"]["batch_size"] = 2
    trainer = nnUNetTrainer({**plans, "continue_training": False}, "2d", "all", dataset, torch.device("cpu"))
    trainer.on_train_start()
    trainer.network.train()
    start, steps = time.perf_counter(), 0
    while (spent := (time.perf_counter() - start) / seconds) < 1:
        trainer.lr_scheduler.step(spent * trainer.num_epochs)
        trainer.train_step(next(trainer.dataloader_train))
        steps += 1
    trainer.on_train_end()
    print(f"{steps} steps on patches of {plans['configurations']['2d']['patch_size']}")
    return Path(trainer.output_folder_base)


def predict(model, scans, folder):
    from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor
    from nnunetv2.postprocessing.remove_connected_components import remove_all_but_largest_component_from_segmentation

    predictor = nnUNetPredictor(use_mirroring=False, perform_everything_on_device=False, device=torch.device("cpu"))
    predictor.initialize_from_trained_model_folder(str(model), ["all"])
    files = predictor.plans_manager.image_reader_writer_class()
    folder.mkdir()
    for scan in scans:
        image, properties = files.read_images([str(scan)])
        mask = predictor.predict_single_npy_array(image, properties)
        mask = remove_all_but_largest_component_from_segmentation(mask, 1) if mask.any() else mask
        files.write_seg(mask, str(folder / scan.name), properties)


def main(data, site, out, minutes=20):
    data, out = Path(data), Path(out).absolute()
    os.environ.update({f"nnUNet_{name}": str(out / name) for name in ("raw", "preprocessed", "results")})
    assert scans_in(data / site), f"There is no site {site}."
    write_dataset(data, site, out / "raw" / DATASET)
    run(Path(sys.executable).with_name("nnUNetv2_plan_and_preprocess"), "-d", 1, "-c", "2d", "-np", 1, "-npfp", 1)
    os.environ.update(nnUNet_n_proc_DA="0")  # its loader shares the cores, as ours does
    (out / "model").symlink_to(train(out / "preprocessed" / DATASET, 60 * float(minutes)))
    predict(out / "model", scans_in(data / site), out / "predictions")


if __name__ == "__main__":
    main(*sys.argv[1:])
