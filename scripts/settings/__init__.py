"""Config files and options: reading, merging, checking and writing them."""
