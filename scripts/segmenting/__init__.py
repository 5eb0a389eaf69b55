"""From one image to its mask."""
