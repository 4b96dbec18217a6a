"""Models, each written once against a propagation operator."""
