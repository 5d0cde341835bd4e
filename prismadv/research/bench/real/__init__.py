"""EIDBench-real: whole applications over several tables."""
