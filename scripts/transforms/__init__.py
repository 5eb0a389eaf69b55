"""MONAI dictionary transforms."""
