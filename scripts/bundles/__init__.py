"""Configs, and the folders that hold a model."""
