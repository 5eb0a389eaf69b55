# The whole gland on axial T2 MRI. Zone labels 1 and 2 both count as gland.
task:
  _target_: scripts.Task
  name: prostate
  labels: {background: 0, prostate: [1, 2, 255]}
  one_piece: true
  mirror: true
  axial_t2: true
  volume_ml: [8, 400]
