"""The one error that users are meant to see."""


class UserError(Exception):
    """Something the user can put right. Commands print the message, with no traceback."""


class Unavailable(UserError):
    """There is nothing wrong with the request, but it cannot be met now."""
