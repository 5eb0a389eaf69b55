"""A model as data: its task, plan, provenance and folder."""
