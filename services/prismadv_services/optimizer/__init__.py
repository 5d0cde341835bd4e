"""The optimizer service: it joins outcomes to verdicts, and learns suites and prompts from them."""
