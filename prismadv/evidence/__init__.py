"""What a task's code, its sample and probes show."""
