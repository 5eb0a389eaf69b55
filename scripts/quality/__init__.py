"""Judging and measuring a result."""
