"""The trainer, its handlers and the run folder."""
