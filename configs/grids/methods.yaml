# The ten methods.
erm: {method: erm}
jigen: {method: jigen}
bigaug: {method: bigaug}
saml: {method: saml}
feddg: {method: feddg}
dofe: {method: dofe}
dsir: {method: dsir}
cutmix: {method: cutmix}
mixup: {method: mixup}
uncertainty: {method: uncertainty}
