"""DICOM: grouping files into series, reading them, and writing masks."""
