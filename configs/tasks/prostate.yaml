# The whole gland on axial T2 MRI. Zone labels 1 and 2 both count as gland.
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
