"""Assumptions and constraints from what a task's code cannot take."""
