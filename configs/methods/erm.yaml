# Plain supervised training, with the recipe's augmentation and network.
use_amplitude_mix: false
method: {_target_: scripts.Erm, network: "@network", loss: "@loss"}
