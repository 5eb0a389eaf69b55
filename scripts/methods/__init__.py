"""Ways of training, one per file, behind one interface."""
