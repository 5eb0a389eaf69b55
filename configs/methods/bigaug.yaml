# BigAug: nine stacked transforms, after the recipe's own augmentation.
use_amplitude_mix: false
method:
  _target_: scripts.BigAug
  network: "@network"
  loss: "@loss"
  transforms:
    _target_: Compose
    transforms:
      - {_target_: RandGaussianSmoothd, keys: image, prob: 0.5, sigma_x: [0.25, 1.5], sigma_y: [0.25, 1.5]}
      - {_target_: RandGaussianSharpend, keys: image, prob: 0.5, alpha: [10, 30],
         sigma1_x: [0.25, 1.5], sigma1_y: [0.25, 1.5], sigma2_x: [0.25, 1.5], sigma2_y: [0.25, 1.5]}
      - {_target_: RandGaussianNoised, keys: image, prob: 0.5, std: 0.2}
      - {_target_: RandShiftIntensityd, keys: image, prob: 0.5, offsets: 0.1}
      - {_target_: RandAdjustContrastd, keys: image, prob: 0.5, gamma: [0.5, 4.5]}
      - {_target_: RandScaleIntensityd, keys: image, prob: 0.5, factors: 0.1}
      - {_target_: RandRotated, keys: [image, label], prob: 0.5, mode: [bilinear, nearest], range_x: 0.349, padding_mode: zeros}
      - {_target_: RandZoomd, keys: [image, label], prob: 0.5, mode: [bilinear, nearest], min_zoom: 0.4, max_zoom: 1.6, padding_mode: constant}
      - {_target_: Rand2DElasticd, keys: [image, label], prob: 0.5, mode: [bilinear, nearest], padding_mode: zeros,
         spacing: [24, 24], magnitude_range: [0, 1]}
