"""2D segmentation networks and their weights."""
