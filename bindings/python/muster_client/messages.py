"""Messages as tuples, and destinations as the paths of their spaces."""

import itertools
import re
import secrets
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from .errors import Invalid
from .tuples import DEFAULT_PRIORITY, Item, Tuple, Write
from .values import Duration, milliseconds

TEMPORARY = "$temp-"
_MAX_NAME_BYTES = 255
_MAX_KEY_BYTES = 4096
_MAX_TOPIC_PARTS = 32
_DEAD_LETTERS = "DLQ."
_HEADER = re.compile(r"JMS(?![X_])")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")


@dataclass(frozen=True)
class Queue:
    name: str


@dataclass(frozen=True)
class Topic:
    name: str


@dataclass(frozen=True)
class Subscription:
    """A durable one."""

    name: str


@dataclass
class Message:
    """Made to be sent with `send_many`, or received. Sending leaves it as it is."""

    body: Any = None
    properties: dict[str, Any] = field(default_factory=dict)
    priority: int = DEFAULT_PRIORITY
    ttl: Duration | None = None
    delay: Duration = 0
    transient: bool = False
    type: str | None = None
    correlation_id: str | None = None
    reply_to: Queue | Topic | None = None
    textual: bool = False
    """Whether selectors may read its string properties as numbers, as a STOMP sender's need."""

    # Only a message that was received has these. Times are seconds since 1970.
    id: str | None = field(default=None, init=False)
    destination: Queue | Topic | None = field(default=None, init=False)
    timestamp: float | None = field(default=None, init=False)
    expiration: float | None = field(default=None, init=False)
    delivery_time: float | None = field(default=None, init=False)
    delivery_count: int = field(default=0, init=False)
    reason: str | None = field(default=None, init=False)
    _token: int = field(default=0, init=False, repr=False, compare=False)

    @property
    def redelivered(self) -> bool:
        return self.delivery_count > 1

    @classmethod
    def _read(cls, item: Item) -> Self:
        """Anybody can write a tuple to a queue, so a header of the wrong type is passed over."""
        *fields, named = item.content

        def text(header: str) -> str | None:
            return value if isinstance(value := named.get(header), str) else None

        def moment(header: str) -> float | None:
            return value / 1000 if type(value := named.get(header)) is int and value > 0 else None

        self = cls(
            body=fields[0] if fields else None,
            properties={name: value for name, value in named.items() if not _HEADER.match(name)},
            priority=item.priority,
            transient=text("JMSDeliveryMode") == "NON_PERSISTENT",
            type=text("JMSType"),
            correlation_id=text("JMSCorrelationID"),
            textual=named.get("JMSTextual") is True,
        )
        kind, colon, name = (text("JMSReplyTo") or "").partition(":")
        if colon and kind in ("queue", "topic"):
            self.reply_to = Queue(name) if kind == "queue" else Topic(name)
        if queue := text("JMSDestination"):
            self.destination = Queue(queue)
        elif fields[1:] and all(isinstance(part, str) for part in fields[1:]):
            self.destination = Topic(".".join(fields[1:]))
        self.id, self.timestamp = text("JMSMessageID"), moment("JMSTimestamp")
        self.expiration, self.delivery_time = moment("JMSExpiration"), moment("JMSDeliveryTime")
        self.delivery_count = item.attempts + (not item.token)  # a hold has been counted already
        self.reason, self._token = item.reason, item.token
        return self

    def _headers(self) -> dict[str, Any]:
        now = time.time_ns() // 1_000_000
        ttl, delay = milliseconds(self.ttl or 0, "a lifetime"), milliseconds(self.delay, "a delay")
        headers = {
            "JMSTimestamp": now,
            "JMSPriority": self.priority,
            "JMSDeliveryMode": "NON_PERSISTENT" if self.transient else "PERSISTENT",
            "JMSExpiration": now + ttl if ttl else None,
            "JMSDeliveryTime": now + delay if delay else None,
            "JMSType": _text(self.type, "a type", _MAX_NAME_BYTES),
            "JMSCorrelationID": _text(self.correlation_id, "a correlation id", _MAX_KEY_BYTES),
            "JMSReplyTo": None if self.reply_to is None else _return_address(self.reply_to),
            "JMSTextual": True if self.textual else None,
        }
        return {header: value for header, value in headers.items() if value is not None}


def several(messages: Iterable[Any]) -> list[Any]:
    """A single body may be iterable too, and would be sent a letter or a key at a time."""
    if isinstance(messages, str | bytes | bytearray | Mapping | Message):
        raise Invalid(f"send_many takes a list of messages, not a {type(messages).__name__}")
    return list(messages)


def check_name(name: str, what: str) -> str:
    """The node checks the rest, but a tab would make a path lead to another space."""
    if not isinstance(name, str) or not name or _CONTROL.search(name):
        raise Invalid(f"{what} is a string with no control character, not {name!r}")
    return name


def check_space(name: str) -> str:
    if not isinstance(name, str) or not name or name.startswith("$"):
        raise Invalid(f"the name of a space is a string with no leading $, not {name!r}")
    return name


def topic_name(topic: str | Topic) -> str:
    return check_name(topic.name if isinstance(topic, Topic) else topic, "a topic")


def _text(text: str | None, what: str, most: int) -> str | None:
    if text is None:
        return None
    if not isinstance(text, str) or "\0" in text or len(text.encode(errors="replace")) > most:
        raise Invalid(f"{what} is a string of up to {most} bytes, with no NUL")
    return text


def _check_destination(name: str, what: str, most: int = _MAX_NAME_BYTES) -> None:
    _text(check_name(name, what), what, most)
    if name.startswith("$") and not name.startswith(TEMPORARY):
        raise Invalid(f"{what} cannot start with $")


def _parts(topic: str) -> list[str]:
    """The node would take a wildcard in a published tuple for an ordinary part."""
    _check_destination(topic, "a topic")
    parts = topic.split(".")
    if not all(parts):
        raise Invalid(f"the topic {topic!r} has an empty part")
    if "#" in parts or "*" in topic or ">" in topic:
        raise Invalid(f"the topic {topic!r} has a wildcard, which only a subscriber may use")
    if len(parts) > _MAX_TOPIC_PARTS:
        raise Invalid(f"a topic has at most {_MAX_TOPIC_PARTS} parts")
    return parts


def _return_address(to: Queue | Topic) -> str:
    """The node does not read it, so a bad one would fail only for whoever replies."""
    if isinstance(to, Topic):
        return "topic:" + ".".join(_parts(to.name))
    if not isinstance(to, Queue):
        raise Invalid("reply_to is a Queue or a Topic")
    prefix = _DEAD_LETTERS if str(to.name).startswith(_DEAD_LETTERS) else ""
    _check_destination(to.name, "the name of a queue", _MAX_NAME_BYTES + len(prefix))
    return f"queue:{to.name}"


def path(kind: str, name: str | None, space: str) -> str:
    named = "" if name is None else ":" + check_name(name, "a destination's name")
    return f"${kind}{named}" + ("" if space == "default" else f"\t{space}")


def of_type(kind: str | None, where: str) -> str:
    """Narrows a selector to a type and its subtypes, which is how a queue's consumer filters."""
    if not kind:
        return where
    quoted = kind.replace("'", "''")
    escaped = re.sub(r"[%_!]", r"!\g<0>", quoted)
    typed = f"(JMSType = '{quoted}' OR JMSType LIKE '{escaped}.%' ESCAPE '!')"
    return f"{typed} AND ({where})" if where.strip() else typed


class Names:
    """What one connection calls its messages, subscriptions and temporary destinations."""

    def __init__(self, client_id: str | None) -> None:
        if client_id is not None and re.search(r"^\$|:", check_name(client_id, "a client id")):
            raise Invalid("a client id has no colon and no leading $")
        self._owner = f"{client_id}:" if client_id else ""
        self.has_client_id = bool(client_id)
        self._word = secrets.token_hex(8) + "-"
        self._numbers = itertools.count(1)
        self.origin = "ID:" + (self._owner or self._word)

    def message_id(self) -> str:
        return f"ID:{self._owner}{self._word}{next(self._numbers)}"

    def temporary(self) -> str:
        return f"{TEMPORARY}{self._word}{next(self._numbers)}"

    def is_own(self, temporary: str) -> bool:
        return temporary.startswith(TEMPORARY + self._word)

    def subscription(self, name: str) -> str:
        if check_name(name, "a subscription's name").startswith("$"):
            raise Invalid("the name of a subscription cannot start with $")
        return self._owner + name


def stamp(message: Message, message_id: str, to: Queue | Topic, space: str) -> Write:
    for name in message.properties:
        if not isinstance(name, str) or not name:
            raise Invalid("a property needs a name, which is a string")
        if _HEADER.match(name):
            raise Invalid(f"{name!r} cannot name a property: headers have options of their own")
    named = {"JMSMessageID": message_id, **message._headers()}
    if isinstance(to, Queue):
        where, parts = path("queue", to.name, space), []
        named["JMSDestination"] = to.name
    else:
        where, parts = path("published", None, space), _parts(to.name)
    return Write.of(
        where,
        Tuple(
            message.body,
            *parts,
            named=named | message.properties,
            priority=message.priority,
            ttl=message.ttl,
            delay=message.delay,
            transient=message.transient,
        ),
    )
