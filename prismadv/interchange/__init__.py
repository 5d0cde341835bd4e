"""Checks that come from other tools, and suites written for them."""
