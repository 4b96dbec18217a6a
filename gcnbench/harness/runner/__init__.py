"""The parent process: it plans, supervises, stores and tracks cases."""
