"""Puts real arrays into a plan, and runs it."""
