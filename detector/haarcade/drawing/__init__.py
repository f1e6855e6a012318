"""Marking, hiding and cutting out what was found."""
