# What `run training` uses when it is given no data. Options on the command line still win.
output_dir: runs/demo
holdout: site_d
task::name: synthetic
encoder_weights: null
network_def::encoder_width: 16
network_def::decoder_widths: [32, 16, 16]
epochs: 10
learning_rate: 0.002
val_fraction: 0.2
val_interval: 2
