"""The page that shows a batch, and its pictures."""
