"""What the process that parses uploads does.

The process takes about 110 MB before the file, and ends after a minute without an upload.
"""

import gc
from pathlib import Path
from typing import Any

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


def answer_to(*upload: Any) -> tuple[Model, str] | InputError:
    """The model and its identity, or why there is none."""
    try:
        model = parse(*upload)
        return model, identity_of(model)
    except InputError as error:
        refusal = type(error)(error.reason, error.path, error.line)
    gc.collect()  # the traceback holds the whole file in a cycle
    return refusal
