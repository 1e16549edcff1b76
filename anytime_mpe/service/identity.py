"""What tells one model from another, whatever its file is called."""

import hashlib
import json

from anytime_mpe.model.model import Model


def identity_of(model: Model) -> str:
    """A SHA-256 of all that gives findings their meaning: the tables, names and intervals.

    Saved cases hold it, so it must stay as it is.
    """
    identity = hashlib.sha256(f"{model.digest} {model.directed}".encode())
    for at, name in enumerate(model.variables):
        intervals = [
            (float(low), float(high), *held) for low, high, *held in model.intervals.get(name, ())
        ]
        identity.update(json.dumps([name, model.states_at(at), intervals]).encode())
    return identity.hexdigest()
