"""Comparing methods, leave one site out."""
