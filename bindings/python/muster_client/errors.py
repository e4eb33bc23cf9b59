"""What can go wrong. An error's text names the cause, in the node's words if the node refused."""


class Error(Exception):
    """The base of all. `status` is the number in muster/common.h."""

    status = 0


class Timeout(Error, TimeoutError):
    """Nothing matched in time."""

    status = -1


class Invalid(Error, ValueError):
    """Bad input."""

    status = -2


class Unreachable(Error, ConnectionError):
    """No node answered, and nothing was changed."""

    status = -3


class LeaseLost(Error):
    """The job or the message has moved on, and its results were not written."""

    status = -4


class OutcomeUnknown(Error):
    """The change may or may not have been made. It will not be made twice."""

    status = -5


class Full(Error):
    """A destination, the node's memory or its disk has no room, and nothing was changed."""

    status = -6


class Busy(Error):
    """The destination has a consumer, or a message that is held."""

    status = -11


class Closed(Error):
    """It has been closed, or belongs to the process that this one was forked from."""

    status = -12


class RolledBack(Error):
    """None of the transaction took effect. Run it again."""

    status = -13


class Denied(Error):
    """Refused as unsafe, as with a wrong key."""

    status = -14


class ProtocolError(Error):
    """The other side does not speak this protocol."""

    status = -15


class NotFound(Error, LookupError):
    """There is no such queue or subscription."""

    status = -17


_BY_STATUS = {kind.status: kind for kind in Error.__subclasses__()} | {-7: Full, -8: Full}


def refusal(status: int, cause: str) -> Error:
    error = _BY_STATUS.get(status, Error)(cause)
    error.status = status
    return error


def unknown(cause: object) -> OutcomeUnknown:
    return OutcomeUnknown(f"{cause}; the outcome is unknown")
