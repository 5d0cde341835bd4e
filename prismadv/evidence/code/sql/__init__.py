"""Follow the batch through the SQL that a task runs."""
