"""Constraints as data: a metric, a row filter, an expectation and a severity."""
