"""The models, each written once against the operators that an engine provides."""
