# RAM-DSIR: restyle with another site, and restore the original.
use_amplitude_mix: false
method:
  _target_: scripts.Dsir
  network: "@network"
  loss: "@loss"
  sites: $@train::dataset.sites
  window: 0.1
  zero: "@mix_zero"
  consistency_weight: 0.5
  restoration_weight: 0.1
train::dataloader::sites_per_batch: $len(@train::dataset.sites)
train::dataloader::partners: true
