# Every setting that the paper states. It is meant for a GPU; docs/method.md lists our readings.
epochs: $500 if @task.is_volume else 200
steps_per_epoch: null  # one pass over the slices that hold the organ
batch_size: 8
learning_rate: 0.0001
val_fraction: 0.0
encoder_weights: null
mix_alpha: 0.1
mix_window: 0.1
beta: 200.0
ema_momentum: 0.99
ema_warm_up: false
mc_passes: 8
monte_carlo::share_noise: false
method::both_views: true

network_def:
  _target_: scripts.PaperUNet
  in_channels: 3
  out_channels: $@task.channels
  dropout: 0.1
plan::whole_slices: true  # min-max scaling; each slice resized to 384 pixels, or a photograph to 256
augmentation::transforms:
  - _target_: scripts.RandAmplitudeMixd
    _disabled_: $not @use_amplitude_mix
    keys: image
    out_keys: mixed
    alpha: "@mix_alpha"
    window: "@mix_window"
    value_range: [-1, 1]
    zero: "@mix_zero"
optimizer:
  _target_: torch.optim.Adam
  params: $@method.to(@device).parameter_groups(@learning_rate)
  fused: true
train::dataloader::patch: null
train::dataloader::empty_weight: 0
train::dataloader::flat: 0
train::trainer::fixed_norms: 0
train::trainer::warm_up: 0
train::trainer::cosine_decay: false
