# python -m monai.bundle run evaluation --config_file configs/evaluate.yaml --dataset_dir DATA --model RUN --site SITE
dataset_dir: null
model: null  # a model, or a list of them
predictions: null  # or a folder of masks
site: null
protocol: strict  # or literature
output_dir: null
device: {_target_: scripts.default_device}
task: null  # reads the masks in `predictions`; by default the prostate task. A model brings its own.

evaluation:
  - _target_: scripts.run_evaluation  # calls dgseg.evaluate with the above
run: "@evaluation"
