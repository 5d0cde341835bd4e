"""Three consumers of one stream of bike rides, each with its own needs. The rides are made up."""
