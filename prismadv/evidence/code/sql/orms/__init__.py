"""Models as sinks: a class declares columns, values reach them, and a write applies the columns' needs."""
