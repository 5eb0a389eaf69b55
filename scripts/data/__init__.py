"""Labelled data: finding, checking and splitting it."""
