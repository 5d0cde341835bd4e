"""Python's lists, dicts and objects, and those inside a record."""
