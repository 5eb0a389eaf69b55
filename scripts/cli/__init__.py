"""The `dgseg` command: it picks overlays and runs the same configs as `python -m monai.bundle`."""
