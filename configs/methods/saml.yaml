# SAML: meta-learning across three source sites, with shape losses.
use_amplitude_mix: false
precision: float32  # bfloat16 would round the inner step away
method:
  _target_: scripts.Saml
  network: "@network"
  loss: "@loss"
  sites: $@train::dataset.sites
  inner_rate: 0.0001
  compactness_weight: 1.0
  smoothness_weight: 0.005
train::dataloader::sites_per_batch: 3
