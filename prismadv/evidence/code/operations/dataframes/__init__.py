"""The tables and columns of pandas, Polars and Spark. Spark's functions are SQL's, so they are in `sql.spark`."""
