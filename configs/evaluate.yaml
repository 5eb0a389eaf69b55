# python -m monai.bundle run evaluation --config_file configs/evaluate.yaml --dataset_dir DATA --model RUN --site SITE
options: {_target_: scripts.check_options, name: evaluate}
dataset_dir: null
model: null  # a model, or a list of them
predictions: null  # or a folder of masks
site: null
protocol: strict  # or literature
output_dir: null
device: {_target_: scripts.default_device}
task:  # reads the masks in `predictions`; a model brings its own
  _target_: scripts.Task
  name: prostate
  labels: {background: 0, prostate: [1, 2, 255]}

evaluation:
  - "@options"
  - _target_: scripts.evaluate
    dataset_dir: "@dataset_dir"
    task: "@task"
    model: "@model"
    predictions: "@predictions"
    site: "@site"
    protocol: "@protocol"
    output_dir: "@output_dir"
    device: "@device"
run: "@evaluation"
