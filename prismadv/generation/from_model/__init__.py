"""What stands of a model's suggestions."""
