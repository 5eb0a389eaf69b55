# python -m monai.bundle run inference --config_file configs/inference.yaml --dataset_dir SCANS --output_dir OUT
bundle_root: {_target_: scripts.locate_bundle}
dataset_dir: null  # a file or a folder, or a list of them
output_dir: out
model: null  # a run to use in place of this bundle's model; a list makes an ensemble
weights: null  # a file to use in place of the model's own weights
device: {_target_: scripts.default_device}
probabilities: false
dicom_seg: false
series: []  # segment only these DICOM series

# Changes to the model's plan; null leaves each as the plan has it.
passes: null
precision: null
review_below: null
pixel_mm: null
patch: null
fill: null

dataset: {_target_: Dataset, data: []}  # further inputs, as items with an `image`
handlers: []
evaluator: {_target_: scripts.PredictEvaluator, val_handlers: "@handlers"}  # calls dgseg.predict with the above
inference:
  - $@evaluator.run()
run: "@inference"

# The same model in the parts that MONAI Label and MONAI's exporters ask for.
plan: {_target_: scripts.stored_plan, folder: "@bundle_root"}
network_def: {_target_: scripts.ResNetUNet, in_channels: 3, out_channels: 1, dropout: 0.1}
network: "@network_def"
preprocessing:
  _target_: Compose
  transforms:
    - {_target_: scripts.Preprocessd, keys: image, plan: "@plan"}
inferer: {_target_: scripts.MonteCarloInferer, plan: "@plan", folder: "@bundle_root"}
postprocessing:
  _target_: Compose
  transforms:
    - {_target_: scripts.RestoreMaskd, keys: pred, plan: "@plan"}
    - {_target_: scripts.ForMonaiLabeld, keys: pred}
