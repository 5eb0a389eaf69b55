"""Labelled data: finding, checking and splitting it, and planning from it."""
