"""Segmenting many images into an output folder."""
