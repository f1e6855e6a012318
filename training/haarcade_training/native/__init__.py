"""Building Haarcade's own kind of cascade."""
