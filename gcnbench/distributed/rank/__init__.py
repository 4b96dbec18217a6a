"""A worker that is one of several ranks: its part of the inputs, and measuring in step."""
