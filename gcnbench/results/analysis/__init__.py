"""Statistics: pure functions of results."""
