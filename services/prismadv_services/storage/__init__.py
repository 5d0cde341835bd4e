"""What is too large for a record lives in one shared location."""
