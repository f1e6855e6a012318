"""The compiled parts of the native engine. They check no bounds."""
