"""Training and evaluating cascades."""
