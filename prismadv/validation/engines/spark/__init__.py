"""The engine whose metrics are Deequ's, on Spark."""
