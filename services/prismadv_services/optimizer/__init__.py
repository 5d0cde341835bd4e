"""The optimizer service: it joins outcomes to verdicts."""
