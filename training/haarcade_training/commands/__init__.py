"""The commands that this package adds. Heavy libraries load only once one runs."""
