"""Scoring a model against labelled photos."""
