"""The paper's benchmarks, and ours."""
