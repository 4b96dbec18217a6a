"""The child process: it trains one case, and measures and checks it."""
