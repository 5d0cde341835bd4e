"""A benchmark in EIDBench's layout, from any table and from tasks that a model or the user wrote."""
