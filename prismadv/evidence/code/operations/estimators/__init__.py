"""Statistical models, and the steps that prepare their input."""
