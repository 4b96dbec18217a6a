"""`gcnbench size`: measure smaller cases, and answer for one that may be too large to run."""
