"""Looking into a task's quarantine, and releasing records from it."""
