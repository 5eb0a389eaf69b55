# DoFE: enrich features with prototypes of the source sites.
use_amplitude_mix: false
method:
  _target_: scripts.DoFE
  network: "@network"
  loss: "@loss"
  sites: $@train::dataset.sites
  weight: 0.1
network_def::domain_prototypes: 8
train::dataloader::sites_per_batch: $len(@train::dataset.sites)
