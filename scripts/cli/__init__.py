"""The `dgseg` command: it calls the same functions as `python -m monai.bundle`."""
