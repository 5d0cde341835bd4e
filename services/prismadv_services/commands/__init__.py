"""The commands that the services add to `prismadv`."""
