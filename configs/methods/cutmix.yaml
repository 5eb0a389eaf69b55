# CutMix: paste a box of another image and its mask.
use_amplitude_mix: false
method:
  _target_: scripts.CutMix
  network: "@network"
  loss: "@loss"
  prob: 0.5
