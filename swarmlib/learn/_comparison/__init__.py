"""The choice between models of one observation, and the test of their fit."""
