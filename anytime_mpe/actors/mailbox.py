"""Messages that wait for their way to a worker."""

from collections.abc import Hashable

from anytime_mpe.actors.messages import Message

# Of these, the latest for a query says it all.
_REPLACED = frozenset(("share", "reallocate", "set_restarts", "join_split", "allot"))


class Mailbox:
    """Keeps the order. A message's first argument is its query."""

    def __init__(self) -> None:
        self._messages: dict[Hashable, Message] = {}

    def add(self, message: Message) -> None:
        key = message[:2] if message[0] in _REPLACED else object()
        self._messages.pop(key, None)
        self._messages[key] = message

    def messages(self) -> list[Message]:
        return list(self._messages.values())
