"""One self-contained HTML page on which to judge a suite."""
