"""What each model is. `modules` has it for torch, and `reference` in float64."""
