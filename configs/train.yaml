# python -m monai.bundle run training --config_file configs/train.yaml --dataset_dir DATA --holdout SITE --output_dir RUN
# Overlays: tasks/, recipes/ and methods/. Without any data, this runs the demo on synthetic scans.
options: {_target_: scripts.training_options}  # first, so that a misspelt option stops everything
bundle_root: {_target_: scripts.locate_bundle}
dataset_dir: null
output_dir: runs/default
holdout: null
val_fraction: 0.1
init: null  # a model to fine-tune
encoder_weights: timm/resnet18.a1_in1k  # a Hugging Face repository, a file, or null
frozen_layers: $[] if @encoder_weights is None else ['encoder.conv1', 'encoder.bn1', 'encoder.layer1']
publish_to: null  # set when MONAI Label trains
device: {_target_: scripts.default_device}
seed: 0

epochs: $40 if @init is None else 6
steps_per_epoch: 50
batch_size: 8
learning_rate: $0.0012 if @init is None else 0.0003
val_interval: 20
checkpoint_steps: 200

use_amplitude_mix: true
use_consistency: true
use_uncertainty: true
mix_alpha: 0.1
mix_window: 0.1
mix_zero: $0 if @task.is_volume else -1  # photos are mixed from black up, so that their colours move
beta: 1.0  # the consistency weight
ema_momentum: 0.99
ema_warm_up: true
mc_passes: 2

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

network: {_target_: scripts.with_frozen_layers, network: "@network_def", layers: "@frozen_layers"}
teacher: {_target_: copy.deepcopy, x: "@network"}
colour: $0.0 if @task.is_volume else 0.5
augmentation:
  _target_: Compose
  transforms:
    - _target_: scripts.RandBatchWarpd
      image_key: image
      label_key: label
      patch: "@patch"
      rotate_degrees: 17
      scale_range: $[0.7, 1.65] if @fill else [0.75, 1.35]
      stretch: 0.08
      shift: 0.15
      elastic: 0.012
      mirror: $@task.mirror
    - {_target_: scripts.RandBatchBiasFieldd, keys: image, strength: 0.2, colour: "@colour"}
    - {_target_: scripts.RandBatchGammad, keys: image, strength: 0.5, colour: "@colour"}
    - {_target_: scripts.RandBatchContrastd, keys: image, strength: 0.25}
    - {_target_: scripts.RandBatchSharpnessd, keys: image, strength: 1.0}
    - {_target_: scripts.RandBatchGhostingd, keys: image, strength: 0.3}
    - {_target_: scripts.RandBatchNoised, keys: image, strength: 0.1}
    - _target_: scripts.RandAmplitudeMixd
      _disabled_: $not @use_amplitude_mix
      keys: image
      out_keys: mixed
      alpha: "@mix_alpha"
      window: "@mix_window"
      value_range: [-1, 1]
      zero: "@mix_zero"
loss:
  _target_: scripts.UncertaintyWeightedLoss
  dice_weight: 1.0
  bce_weight: 1.0
  base_weight: 1.0
  uncertainty_scale: 1.0
consistency_loss:
  _target_: scripts.ConsistencyLoss
  _disabled_: $not @use_consistency
  beta: "@beta"
  ramp: 0.1
monte_carlo:
  _target_: scripts.MonteCarloDropout
  _disabled_: $not @use_uncertainty
  passes: "@mc_passes"
  noise_std: 0.1
  share_noise: true
method:
  _target_: scripts.UncertaintyMethod
  network: "@network"
  teacher: "@teacher"
  loss: "@loss"
  consistency: "@consistency_loss"
  monte_carlo: "@monte_carlo"
  both_views: false
optimizer:
  _target_: torch.optim.AdamW
  params: $@method.to(@device).parameter_groups(@learning_rate, decoder_rate_factor=4)
  weight_decay: 0.05
  fused: true

split:
  _target_: scripts.SiteSplit
  dataset_dir: "@dataset_dir"
  task: "@task"
  holdout: "@holdout"
  val_fraction: "@val_fraction"
run_folder:
  _target_: scripts.RunFolder
  path: "@output_dir"
  task: "@task"
  cases: {train: "@train::dataset::data", validation: "@validate::dataset::data", test: $@split.test}
  init: "@init"
  publish_to: "@publish_to"
history: {_target_: scripts.History}

train:
  dataset:
    _target_: scripts.SliceDataset
    data: $@split.train
    transform: "@train::preprocessing"
    task: "@task"
    cache_dir: "@output_dir"
  preprocessing: "@preprocessing"
  dataloader:
    _target_: scripts.SliceLoader
    dataset: "@train::dataset"
    batch_size: "@batch_size"
    seed: "@seed"
    steps_per_epoch: "@steps_per_epoch"
    empty_weight: 0.6
    patch: "@patch"
    fill: "@fill"
    anywhere: $0.15 if @task.one_piece else 0.5
  inferer: {_target_: SimpleInferer}
  handlers:
    - {_target_: scripts.ResumeHandler, path: $@run_folder.checkpoint, history: "@history", every_steps: "@checkpoint_steps"}
    - {_target_: scripts.InitialWeights, network: "@network", init: "@init", encoder_weights: "@encoder_weights"}
    - _target_: scripts.EmaTeacherHandler
      _disabled_: $not hasattr(@method, 'teacher')
      network: "@network"
      teacher: "@teacher"
      momentum: "@ema_momentum"
      warm_up: "@ema_warm_up"
    - {_target_: ValidationHandler, validator: "@validate::evaluator", interval: "@val_interval"}
    - {_target_: scripts.ProgressMonitor, output_dir: "@output_dir", history: "@history", validator: "@validate::evaluator"}
  trainer:
    _target_: scripts.MethodTrainer
    device: "@device"
    max_epochs: "@epochs"
    train_data_loader: "@train::dataloader"
    method: "@method"
    optimizer: "@optimizer"
    augmentation: "@augmentation"
    seed: "@seed"
    warm_up: 0.05
    cosine_decay: true
    precision: "@precision"
    inferer: "@train::inferer"
    train_handlers: "@train::handlers"
validate:
  dataset:
    _target_: scripts.SliceDataset
    data: $@split.validation
    transform: "@validate::preprocessing"
    task: "@task"
    cache_dir: "@output_dir"
  preprocessing: "@preprocessing"
  inferer: "@inferer"
  handlers: []
  evaluator:
    _target_: scripts.Validator
    device: "@device"
    dataset: "@validate::dataset"
    network: "@network"
    inferer: "@validate::inferer"
    val_handlers: "@validate::handlers"

initialize:
  - $torch.manual_seed(@seed)
training:
  - "@options"
  - $@run_folder.train(@train::trainer, @options)
run: "@training"
