"""Errors that the user can put right."""


class InputError(ValueError):
    """Bad data or an impossible option. The message is one line: the place, the cause and the cure."""
