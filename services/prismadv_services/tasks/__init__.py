"""What the commands and the services know of a registered task."""
