"""Reading label files, and what their values mean."""
