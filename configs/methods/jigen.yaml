# JiGen: also solve a jigsaw.
use_amplitude_mix: false
method:
  _target_: scripts.JiGen
  network: "@network"
  loss: "@loss"
  weight: 0.7
  keep_whole: 0.9
