"""Keys that the task looks up in a file beside it, or in a dict that it fills from another table."""
