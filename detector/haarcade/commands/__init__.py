"""The command line. Heavy libraries load only once a command runs."""
