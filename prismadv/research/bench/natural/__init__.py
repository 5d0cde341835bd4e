"""Real data in its own order: how often a suite from the first periods is wrong about the later ones."""
