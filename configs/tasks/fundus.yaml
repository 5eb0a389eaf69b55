# Optic disc and cup on colour fundus photographs.
task:
  _target_: scripts.Task
  name: fundus
  kind: photo
  labels: {background: 0, rim: 1, cup: 2}
  other_encodings:
    - {background: 255, rim: 128, cup: 0}  # DoFE and REFUGE
  structures: {disc: [rim, cup], cup: [cup]}
  other_names:
    disc: [optic disc, disk, optic disk, OD]
    rim: [optic rim, disc rim, neuroretinal rim]
    cup: [optic cup, OC]
  one_piece: true
  mirror: true
  tolerance: 5
