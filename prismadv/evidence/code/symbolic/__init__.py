"""Expressions over the columns of a batch, and what can be deduced from them."""
