"""From overrides to cases, and from a case to a result that a fresh process measured."""
