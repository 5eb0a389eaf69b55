# FedDG: a model per site, averaged after each round.
use_amplitude_mix: false
precision: float32  # bfloat16 would round the inner step away
method:
  _target_: scripts.FedDG
  network: "@network"
  loss: "@loss"
  sites: $@train::dataset.sites
  local_steps: 5
  inner_rate: 0.001
  window: $3.5 / @patch  # three cycles, as 0.01 of 384 pixels gives
  zero: "@mix_zero"
  boundary_weight: 0.1
train::dataloader::sites_per_batch: 1
train::dataloader::partners: true
