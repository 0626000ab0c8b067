"""The checks of the exercises' answers, in one module for each chapter."""
