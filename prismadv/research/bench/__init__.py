"""Scoring on the benchmarks of the PrismaDV paper, and on others in their layout."""
