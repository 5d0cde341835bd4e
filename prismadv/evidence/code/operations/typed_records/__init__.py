"""Libraries that check a record against declared types: pydantic, msgspec and JSON Schema."""
