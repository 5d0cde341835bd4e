"""The constraints of a task that is a schema."""
