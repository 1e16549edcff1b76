"""A result as the JSON that clients get. It can take long, so never on the event loop."""

from dataclasses import replace

import msgspec

from anytime_mpe.model.result import Result
from anytime_mpe.service.schemas import State

# A fault's own text quotes an exception, which may name the server's files.
_FAULT = "A solver or a worker failed. The service's log has the cause."


def encode_answer(query_id: str, state: State, result: Result) -> bytes:
    """Only what the search found, with no further computation. It is brief while running."""
    return msgspec.json.encode(_fields(query_id, state, result))


def encode_followed_up(query_id: str, result: Result, posterior: bool) -> bytes:
    """With the conflict and, if wanted, the posterior. Both may use the query's left-over time."""
    fields = _fields(query_id, State.FINISHED, result)
    fields["conflict"] = result.conflict
    if posterior:
        fields["log10_posterior"] = result.log10_posterior
    return msgspec.json.encode(fields)


def _fields(query_id: str, state: State, result: Result) -> dict[str, object]:
    public = replace(result, follow_up=None, faults=(_FAULT,) * len(result.faults))
    return {"id": query_id, "state": state, **public.to_dict(brief=state is State.RUNNING)}
