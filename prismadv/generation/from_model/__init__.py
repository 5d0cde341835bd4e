"""Ask a model for constraints, and weigh its answers against the evidence."""
