# Mixup: blend two images, and their losses.
use_amplitude_mix: false
method:
  _target_: scripts.Mixup
  network: "@network"
  loss: "@loss"
  alpha: 1.0
