# The paper's components, added one at a time.
erm: {method: erm}
erm+fourier: {use_consistency: false, use_uncertainty: false}
erm+fourier+consistency: {use_uncertainty: false}
uncertainty: {method: uncertainty}
