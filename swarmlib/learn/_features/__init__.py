"""scikit-learn transformers from trajectories to rows of features."""
