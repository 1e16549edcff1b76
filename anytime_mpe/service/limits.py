"""The bounds on what clients can make the service hold or do."""

from dataclasses import dataclass

MIB = 2**20


@dataclass(frozen=True, slots=True)
class Limits:
    """Past any of these a request is refused, except that kept results make way for newer ones.

    Parameters
    ----------
    deadline
        The longest that a query may ask for, in seconds, extensions included.
    top_k
        The most explanations or joint diagnoses of one query.
    result_states
        States in one result with runners-up: ``top_k`` times the variables.
    queries, streams, uploads
        How many may be in progress at once.
    request_bytes
        The size of a JSON body, or of a file of findings.
    upload_bytes
        The size of a model file, both as sent and after decompression.
    models, stored_bytes
        The number of uploaded models, and the memory of them all. Start-up models don't count.
        Below 1 GB, the limits on a file's statements and XML elements shrink in proportion.
    results, result_bytes, keep_seconds
        The number of finished queries that are kept, their size together, and for how long. Those
        that a client has received go first, and then the oldest.
    monitors, monitor_seconds
        The number of monitors, and that of filters; and how long one lasts without a request.
    filter_bytes
        For a filter's belief, and as much again for an upload's tables.
    cases
        The rows of a table that is sent to be read.
    patterns, pattern_length
        In a list of variables, the items that are not exact names, and their characters together.
    follow_up_seconds
        The time for the posterior or the conflict, after the search.
    abandon_seconds
        A query that nobody follows or asks about for this long is stopped.
    body_seconds
        The time for a request's body to arrive.
    """

    deadline: float = 60.0
    top_k: int = 100
    result_states: int = 2_000_000
    queries: int = 128
    streams: int = 512
    uploads: int = 4
    request_bytes: int = 4 * MIB
    upload_bytes: int = 64 * MIB
    models: int = 64
    stored_bytes: int = 512 * MIB
    results: int = 4096
    result_bytes: int = 128 * MIB
    keep_seconds: float = 600.0
    monitors: int = 32
    monitor_seconds: float = 600.0
    filter_bytes: int = 32 * MIB
    cases: int = 10_000
    patterns: int = 64
    pattern_length: int = 4096
    follow_up_seconds: float = 5.0
    abandon_seconds: float = 10.0
    body_seconds: float = 120.0


def size_text(size: int) -> str:
    return f"{size / MIB:,.1f} MiB" if size >= MIB else f"{size:,} bytes"
