"""From a task and its training data to a plan."""
