# BigAug: nine stacked transforms, after the recipe's own augmentation.
use_amplitude_mix: false
# The published widths are in pixels of the paper recipe's images.
bigaug_sigma: $[width * @patch / (384 if @task.is_volume else 256) for width in (0.25, 1.5)]
method:
  _target_: scripts.BigAug
  network: "@network"
  loss: "@loss"
  transforms:
    _target_: Compose
    transforms:
      - {_target_: RandGaussianSmoothd, keys: image, prob: 0.5, sigma_x: "@bigaug_sigma", sigma_y: "@bigaug_sigma"}
      - {_target_: RandGaussianSharpend, keys: image, prob: 0.5, alpha: [10, 30],
         sigma1_x: "@bigaug_sigma", sigma1_y: "@bigaug_sigma", sigma2_x: "@bigaug_sigma", sigma2_y: "@bigaug_sigma"}
      - {_target_: RandGaussianNoised, keys: image, prob: 0.5, std: 0.2}
      - {_target_: RandShiftIntensityd, keys: image, prob: 0.5, offsets: 0.1}
      # Gamma works from minimum to maximum, so overshoots would push all tissue to black.
      - {_target_: ScaleIntensityRanged, keys: image, a_min: 0, a_max: 1, clip: true, b_min: 0, b_max: 1}
      - {_target_: RandAdjustContrastd, keys: image, prob: 0.5, gamma: [0.5, 4.5]}
      - {_target_: RandScaleIntensityd, keys: image, prob: 0.5, factors: 0.1}
      - {_target_: RandRotated, keys: [image, label], prob: 0.5, mode: [bilinear, nearest], range_x: 0.349, padding_mode: zeros}
      - {_target_: RandZoomd, keys: [image, label], prob: 0.5, mode: [bilinear, nearest], min_zoom: 0.4, max_zoom: 1.6, padding_mode: constant}
      - {_target_: Rand2DElasticd, keys: [image, label], prob: 0.5, mode: [bilinear, nearest], padding_mode: zeros,
         spacing: "$[@patch // 4] * 2", magnitude_range: "$[0, @patch / 24]"}
