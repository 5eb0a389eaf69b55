# The paper's components, added one at a time.
erm: {method: erm}
erm+fourier: {use_consistency: false, use_uncertainty: false}
erm+fourier+consistency: {"loss::uncertainty_scale": 0}  # w = 1, with the same teacher passes as the next
uncertainty: {method: uncertainty}
