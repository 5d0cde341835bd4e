"""The stored formats: a suite, its constraints, and its verdict on a batch."""
