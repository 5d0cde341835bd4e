"""Parse a task's Python: a whole file, a notebook, or a fragment of either."""
