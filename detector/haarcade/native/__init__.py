"""Haarcade's own cascade: its model, its file, and the engine that runs it."""
