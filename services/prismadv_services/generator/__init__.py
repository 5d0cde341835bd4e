"""The generator service: registrations in, suites out."""
