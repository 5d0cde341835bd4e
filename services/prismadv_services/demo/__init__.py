"""`prismadv demo`: the three services and three example consumers on a stream of bike rides."""
