"""The computer underneath: files, devices and processes."""
