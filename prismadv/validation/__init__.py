"""The steps from a constraint to its result: bind it to a schema, judge its reading, explain a violation."""
