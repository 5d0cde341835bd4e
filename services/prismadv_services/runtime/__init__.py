"""What every service does the same way: logs, metrics, health checks and stopping."""
