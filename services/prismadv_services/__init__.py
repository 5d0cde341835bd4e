"""The generator, validator and optimizer services, and the demo."""
