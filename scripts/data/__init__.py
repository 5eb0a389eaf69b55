"""Labelled data: finding, checking, splitting and sampling it."""
