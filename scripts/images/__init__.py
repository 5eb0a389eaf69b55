"""Reading and writing images, with their geometry."""
