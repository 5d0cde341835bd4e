"""Which files belong to a task, and what its imports mean."""
