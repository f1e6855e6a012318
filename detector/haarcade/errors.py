"""Errors whose message is written for the user: the command line prints them bare."""


class HaarcadeError(Exception):
    """Some input failed. The message names it and the cause."""


class UsageError(HaarcadeError, ValueError):
    """An argument or option is wrong, whatever the files hold."""


class ImageError(HaarcadeError, ValueError):
    """An image cannot be read or used."""


class ModelError(HaarcadeError, ValueError):
    """A model is missing, damaged or too new."""
