"""The MONAI Label app behind `dgseg label`."""
