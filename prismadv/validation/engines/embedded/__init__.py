"""The engine that runs in this process, on Polars, and needs no Java."""
