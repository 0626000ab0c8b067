"""The fit of the aphid model's response curves."""
