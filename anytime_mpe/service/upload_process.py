"""The process that parses uploads. It answers the service over its standard streams.

The process takes about 110 MB before the file, and ends after a minute without an upload.
"""

import gc
import pickle
import sys
from contextlib import suppress
from pathlib import Path

from anytime_mpe.formats.allowance import TooLargeError, check_model_bytes, within_memory
from anytime_mpe.formats.loading import load
from anytime_mpe.formats.models.table_order import TableOrder
from anytime_mpe.formats.source import open_bytes, reading
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.model import Model
from anytime_mpe.service.identity import identity_of
from anytime_mpe.service.limits import Limits, size_text


def parse(
    path: Path,
    order: TableOrder | None,
    encoding: str | None,
    steps: int | None,
    mission_time: float | None,
    limits: Limits,
) -> Model:
    with reading(path), open_bytes(path) as stream:
        stream.seek(limits.upload_bytes)
        if stream.read(1):
            limit = size_text(limits.upload_bytes)
            raise TooLargeError(f"Decompressed, the file is larger than the limit of {limit}.")
    with within_memory(limits.stored_bytes):
        model = load(path, order, encoding, steps, mission_time)
        check_model_bytes(model.nbytes)
    return model


def _answer_one() -> None:
    answer: tuple[Model, str] | InputError
    try:
        model = parse(*pickle.load(sys.stdin.buffer))
        answer = model, identity_of(model)
    except InputError as error:
        answer = error.with_traceback(None)
    pickle.dump(answer, sys.stdout.buffer, protocol=5)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError):
        while True:
            _answer_one()
            gc.collect()  # a refusal's traceback holds the whole file in a cycle
