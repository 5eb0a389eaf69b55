# The paper's method, which train.yaml declares.
use_amplitude_mix: true
use_consistency: true
use_uncertainty: true
