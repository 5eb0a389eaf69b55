# python -m monai.bundle run inference --config_file configs/inference.yaml --dataset_dir SCANS --output_dir OUT
options: {_target_: scripts.check_options, name: inference}  # first, so that a misspelt option stops everything
bundle_root: {_target_: scripts.locate_bundle}
dataset_dir: null  # a file or a folder, or a list of them
output_dir: out
model: null  # a run to use in place of this bundle's model; a list makes an ensemble
weights: null  # a file to use in place of this bundle's weights
device: {_target_: scripts.default_device}
review_below: 0.88
probabilities: false
dicom_seg: false

# --- The model. train.yaml and inference.yaml must each stand alone, so both hold this section. ---
task:
  _target_: scripts.Task
  name: prostate
  labels: {background: 0, prostate: [1, 2, 255]}
  one_piece: true
  mirror: true
  axial_t2: true
  volume_ml: [8, 400]
precision: auto  # bf16 where the hardware has it; or float32, or bf16
pixel_mm: $1.5 if @task.one_piece else 1.25
# The side, in pixels, that the network trains on and looks closely at.
patch: $(64 if @task.is_volume else 80) if @task.one_piece else 96
fill: $0.6 if @task.one_piece and not @task.is_volume else None  # photos: the share of it that the object spans
passes: 4  # Monte Carlo passes at inference
network_def:
  _target_: scripts.ResNetUNet
  in_channels: 3
  out_channels: $@task.channels
  dropout: 0.1
preprocessing:
  _target_: Compose
  transforms:
    - {_target_: scripts.LoadScand, keys: image, task: "@task"}
    # Volumes
    - {_target_: scripts.ScaleByPercentiled, _disabled_: $not @task.is_volume, keys: image, lower: 0.5, upper: 99, ceiling: 3}
    - {_target_: scripts.ResampleSlicesd, _disabled_: $not @task.is_volume, keys: image, pixel_mm: "@pixel_mm"}
    - {_target_: scripts.FlattenShadingd, _disabled_: $not @task.is_volume, keys: image, sigma_mm: 25}
    # Photos
    - {_target_: scripts.ResampleSlicesd, _disabled_: $@task.is_volume, keys: image, longest_side: 512}
    - {_target_: scripts.ScaleByPercentiled, _disabled_: $@task.is_volume, keys: image, lower: null, upper: 99.99, channel_wise: true}
    - {_target_: scripts.ToNetworkInputd, keys: image, context_mm: 3.5}
inferer:
  _target_: scripts.MonteCarloInferer
  passes: "@passes"
  window: $@patch if @task.one_piece else None
  tile: "@patch"
  fill: "@fill"
  zooms: [1.0, 1.0, 0.833, 1.167]
  mirror: $@task.mirror
  smooth_mm: $3 if @task.one_piece and (@task.volume_ml or [0])[0] >= 5 else 0  # it would erase a small object
  precision: "@precision"
postprocessing:
  _target_: Compose
  transforms:
    - {_target_: scripts.RestoreMaskd, keys: pred, task: "@task"}
    - {_target_: scripts.ForMonaiLabeld, keys: pred}
# --- End of the model. ---

network: "@network_def"
segmenter:
  _target_: scripts.Segmenter
  task: "@task"
  network: "@network"
  preprocessing: "@preprocessing"
  inferer: "@inferer"
  postprocessing: "@postprocessing"
  bundle_root: "@bundle_root"
  weights: "@weights"
  device: "@device"
  review_below: "@review_below"
dataset:
  _target_: Dataset
  data: {_target_: scripts.find_inputs, paths: "@dataset_dir"}
handlers: []
evaluator:
  _target_: scripts.BatchInference
  config: "@options"  # first, as checking the options rebuilds whatever was built before
  dataset: "@dataset"
  output_dir: "@output_dir"
  segmenter: "@segmenter"
  model: "@model"
  probabilities: "@probabilities"
  dicom_seg: "@dicom_seg"
  val_handlers: "@handlers"

inference:
  - "@options"
  - $@evaluator.run()
run: "@inference"
