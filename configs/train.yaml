# python -m monai.bundle run training --config_file configs/train.yaml --dataset_dir DATA --holdout SITE --output_dir RUN
# Overlays: tasks/, recipes/ and methods/. Without any data, this runs the demo on synthetic scans.
bundle_root: {_target_: scripts.locate_bundle}
dataset_dir: null
output_dir: runs/default
holdout: null
val_fraction: 0.1
init: null  # a model to fine-tune
encoder_weights: timm/resnet18.a1_in1k  # a Hugging Face repository, a file, or null
device: {_target_: scripts.default_device}
seed: 0
steps_per_epoch: 50
batch_size: 8
val_interval: 20
checkpoint_seconds: 30
checkpoint_steps: null  # in place of the time

task:
  _target_: scripts.Task
  name: prostate
  labels: {background: 0, prostate: [1, 2, 255]}
  other_names:  # as labelling tools may call the gland and its parts
    prostate: [gland, prostate gland, whole gland, whole prostate, WG, peripheral zone, PZ, transition zone, TZ,
               transitional zone, central zone, CZ, central gland, CG, anterior fibromuscular stroma, AFS]
  one_piece: true
  mirror: true
  axial_t2: true
  sex: male
  body_regions: [pelvis, abdomen]
  volume_ml: [8, 400]

# The planner (scripts/planning/) chooses these from the data, and the run stores them in plan.json. Set one to overrule it.
plan:
  _target_: scripts.make_plan
  task: "@task"
  pretrained: $@encoder_weights is not None
  normalisation: "@normalisation"
  locate: "@locate"
normalisation: auto  # or tissue, or hounsfield
locate: null  # true searches for one object first; false segments every slice whole
pixel_mm: $@plan.pixel_mm
longest_side: $@plan.longest_side  # of a photograph, in pixels
context_mm: $@plan.context_mm  # the distance to the two neighbouring slices that the network also sees
smooth_mm: $@plan.clean_up.smooth_mm
pieces: $@plan.clean_up.pieces  # how many connected pieces of a mask are kept
patch: $@plan.patch  # the side, in pixels, that the network trains on and looks closely at
fill: $@plan.fill  # the share of it that the object in a photograph spans
passes: $@plan.views.passes  # Monte Carlo passes at inference
precision: $@plan.precision
epochs: $@plan.training.epochs
learning_rate: $@plan.training.learning_rate
frozen_layers: $@plan.training.frozen_layers
mix_zero: $@plan.training.mix_zero
colour: $@plan.training.colour
restyling: $@plan.training.restyling  # scales every change of intensity below

# The method: a student learns from restyled images, weighted by its teacher's uncertainty and kept consistent with it.
use_amplitude_mix: true
use_consistency: true
use_uncertainty: true
mix_alpha: 0.1
mix_window: 0.1
beta: 1.0  # the consistency weight
ema_momentum: 0.99
ema_warm_up: true
mc_passes: 2

network_def:
  _target_: scripts.ResNetUNet
  in_channels: 3
  out_channels: $@task.channels
  dropout: 0.1
network: {_target_: scripts.network_to_train, network: "@network_def", plan: "@plan", frozen_layers: "@frozen_layers"}
teacher: {_target_: copy.deepcopy, x: "@network"}
augmentation:
  _target_: Compose
  transforms:
    - _target_: scripts.RandBatchWarpd
      image_key: image
      label_key: label
      patch: "@patch"
      rotate_degrees: 17
      scale_range: $@plan.training.scale_range
      stretch: 0.08
      shift: 0.15
      elastic: 0.012
      mirror: $@task.mirror
    - {_target_: scripts.RandBatchBiasFieldd, keys: image, strength: $0.2 * @restyling, colour: "@colour"}
    - {_target_: scripts.RandBatchGammad, keys: image, strength: $0.5 * @restyling, colour: "@colour"}
    - {_target_: scripts.RandBatchContrastd, keys: image, strength: $0.25 * @restyling}
    - {_target_: scripts.RandBatchSharpnessd, keys: image, strength: 1.0}
    - {_target_: scripts.RandBatchGhostingd, keys: image, strength: $0.3 * @restyling}
    - {_target_: scripts.RandBatchNoised, keys: image, strength: 0.1}
    - _target_: scripts.RandAmplitudeMixd
      _disabled_: $not @use_amplitude_mix
      keys: image
      out_keys: mixed
      prob: $min(1, @restyling)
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
history: {_target_: scripts.History}

train:
  dataset:
    _target_: scripts.SliceDataset
    data: $@split.train
    plan: "@plan"
    cache_dir: "@output_dir"
  dataloader:
    _target_: scripts.SliceLoader
    dataset: "@train::dataset"
    batch_size: "@batch_size"
    seed: "@seed"
    steps_per_epoch: "@steps_per_epoch"
    empty_weight: 0.6
    patch: "@patch"
    fill: "@fill"
    anywhere: $@plan.training.anywhere
    centred: $@plan.training.centred
    flat: $@plan.training.flat
  inferer: {_target_: SimpleInferer}
  handlers:
    - _target_: scripts.ResumeHandler
      output_dir: "@output_dir"
      history: "@history"
      every_seconds: "@checkpoint_seconds"
      every_steps: "@checkpoint_steps"
    - _target_: scripts.InitialWeights
      network: "@network"
      output_dir: "@output_dir"
      init: "@init"
      encoder_weights: "@encoder_weights"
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
    fixed_norms: $@plan.training.fixed_norms
    precision: "@precision"
    inferer: "@train::inferer"
    train_handlers: "@train::handlers"
validate:
  dataset: {_target_: Dataset, data: $@split.validation}
  handlers: []
  evaluator:
    _target_: scripts.Validator
    device: "@device"
    dataset: "@validate::dataset"
    network: "@network"
    plan: "@plan"
    val_handlers: "@validate::handlers"

training:
  - _target_: scripts.run_training  # calls dgseg.train with this config
run: "@training"
