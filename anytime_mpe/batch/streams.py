"""A filter's answers as rows of a file, which a later run can go on with."""

import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import monotonic
from typing import BinaryIO

import msgspec

from anytime_mpe.batch.columns import unused_names
from anytime_mpe.filtering.following import FollowedRow, StreamFollower
from anytime_mpe.formats.atomic import lock
from anytime_mpe.formats.stream_tables import StreamRow, StreamTable
from anytime_mpe.model.errors import InputError
from anytime_mpe.questions.columns import interval_names
from anytime_mpe.report.cells import csv_cell

ROWS_VERSION = 1
SAVE_SECONDS, SAVE_SHARE = 1.0, 20  # between saves: at least so long, and so many times a save
_ALARMS = ("alarms", "raised", "cleared")
_OTHER_ROWS = (
    "These are not the rows that the saved state has taken. If they are new, use --append."
)


class StreamLayout:
    """No cell depends on the time that a step took, so a second run gives the same rows."""

    def __init__(
        self, follower: StreamFollower, table: StreamTable, format: str, may_estimate: bool
    ):
        self._follower, self._has_intervals = follower, may_estimate
        self.row, self.header = self._json_line, ""
        if format == "jsonl":
            return
        model, asked = follower.stream.model, follower.stream.variables.tolist()
        states = [f"{model.name_at(at)}={state}" for at in asked for state in model.states_at(at)]
        numbers = states + interval_names(states) * may_estimate
        self._has_id = table.id_column is not None
        self._carried = [name for name in table.carried if name != table.columns.step]
        taken, alarms = set(numbers), _ALARMS * (follower.alarm is not None)
        ours = unused_names(["step", "status", "exact", "surprise", *alarms], taken, "mpe_")
        last = unused_names(["reason", "line", "version"], taken, "mpe_")
        given = unused_names([*filter(None, [table.id_column]), *self._carried], taken, "input_")
        names = ours[0], *given, *ours[1:], *numbers, *last
        self.row, self.header = self._csv_row, ",".join(map(csv_cell, names)) + "\n"
        self._digits, self._blank = ",".join(["%.12g"] * len(numbers)), "," * (len(numbers) - 1)

    def _csv_row(self, row: FollowedRow) -> str:
        case, step, belief, _, raised, cleared = row
        follower, given = self._follower, [case.carried[name] for name in self._carried]
        cells = [
            "" if step is None else str(step),
            *map(csv_cell, [case.id] * self._has_id + given),
        ]
        if belief is None or belief.values is None:
            figures, numbers = f"{row.status},,", self._blank
        else:
            values = belief.values.tolist()
            if self._has_intervals:
                values += belief.interval_ends.ravel().tolist()
            figures = f"{row.status},{'true' if belief.exact else 'false'},{belief.surprise:.6g}"
            numbers = self._digits % tuple(values)
        if follower.alarm is not None:
            changed = ([follower.series[at].variable for at in one] for one in (raised, cleared))
            for names in (follower.alarms, *changed):
                figures += "," + csv_cell("|".join(names)) if names else ","
        reason = "" if belief and belief.exact else csv_cell(row.reason)
        return f"{','.join(cells)},{figures},{numbers},{reason},{case.line},{ROWS_VERSION}\n"

    def _json_line(self, row: FollowedRow) -> str:
        fields = {"version": ROWS_VERSION, **self._follower.fields(row)}
        fields["probabilities"] = row.belief and row.belief.probabilities
        if self._has_intervals:
            fields["intervals"] = row.belief and row.belief.intervals
        return json.dumps(fields) + "\n"


class StreamPosition(msgspec.Struct):
    """The note in a run's saved state. Each checksum is a CRC-32 of all up to that point."""

    settings: int
    rows: int = 0
    rows_checksum: int = 0
    early_checksums: list[int] = []  # after 1, 2, 4 and so on rows, to see other rows soon
    output_bytes: int = 0
    output_checksum: int = 0
    offset: int = 0
    alarms: list[str] = []


class StreamWriter:
    """Writes each row's answer. With a ``state``, it saves there how far it has come."""

    def __init__(self, follower: StreamFollower, layout: StreamLayout, state: Path | None) -> None:
        self._follower, self._layout, self._state = follower, layout, state
        asked = follower.stream.variables.tolist(), [one[:2] for one in follower.series]
        settings = repr((layout.header, asked, follower.alarm, follower.clear))
        self._record = StreamPosition(zlib.crc32(settings.encode()))
        self._file: BinaryIO | None = None
        self._is_saved, self._save_at, self._is_on_disk = False, 0.0, False

    def resume(self, rows: Iterator[StreamRow], table: StreamTable) -> None:
        """Pass over the ``rows`` that the saved state has taken."""
        saved, read = self._saved_record(), StreamPosition(0)
        if saved is None or saved.settings != self._record.settings:
            reason = "It was not saved by a run with these options and columns. Only --append"
            raise InputError(f"{reason} goes on from it.", self._state)
        while read.rows < saved.rows:
            if (row := next(rows, None)) is None:
                raise InputError(_OTHER_ROWS, table.path)
            _count(read, row)
            if read.early_checksums[-1] != saved.early_checksums[read.rows.bit_length() - 1]:
                raise InputError(_OTHER_ROWS, table.path, row.case.line)
        if read.rows_checksum != saved.rows_checksum:
            raise InputError(_OTHER_ROWS, table.path)
        self._record = saved
        self.go_on()

    def go_on(self) -> None:
        """With the alarms and the step numbers of the saved state."""
        if saved := self._saved_record():
            self._follower.offset = saved.offset
            self._follower.set_alarms(saved.alarms)

    def _saved_record(self) -> StreamPosition | None:
        try:
            saved = msgspec.convert(self._follower.stream.note, StreamPosition)
        except msgspec.ValidationError:
            return None
        return saved if len(saved.early_checksums) == saved.rows.bit_length() else None

    @contextmanager
    def writing(self, output: Path | BinaryIO, mode: str) -> Iterator[None]:
        """``mode`` is ``resume``, ``append``, or anything else to begin again."""
        if not isinstance(output, Path):
            self._begin(output, is_empty=True)
            yield
            return
        self._is_on_disk = output.is_file() or not output.exists()
        with output.open("a+b" if self._is_on_disk else "ab") as file:
            if self._is_on_disk:
                lock(file, output)
                file.truncate(self._kept_bytes(file, output, mode))
            self._begin(file, not (self._is_on_disk and self._record.output_bytes))
            yield

    def _kept_bytes(self, file: BinaryIO, path: Path, mode: str) -> int:
        record, header = self._record, self._layout.header.encode()
        size, checksum, whole_lines = file.seek(0, os.SEEK_END), 0, (0, 0)
        wanted = {"resume": record.output_bytes, "append": size}.get(mode, 0) if size else 0
        file.seek(0)
        opening = header or b'{"version": %d, "step"' % ROWS_VERSION
        if mode in ("resume", "append") and not opening.startswith(file.read(len(opening))):
            raise InputError("Its columns are not those of this run. Write to another file.", path)
        file.seek(0)
        for block in iter(lambda: file.read(min(2**20, wanted - file.tell())), b""):
            if end := block.rfind(b"\n") + 1:
                whole_lines = file.tell() - len(block) + end, zlib.crc32(block[:end], checksum)
            checksum = zlib.crc32(block, checksum)
        if mode == "resume" and size and whole_lines != (wanted, record.output_checksum):
            raise InputError("This is not the output that the saved state belongs to.", path)
        record.output_bytes, record.output_checksum = whole_lines
        return record.output_bytes

    def _begin(self, file: BinaryIO, is_empty: bool) -> None:
        self._file = file
        if is_empty:
            self._record.output_bytes = self._record.output_checksum = 0
            self.save()  # first, so that an output always has a state
            self._write(self._layout.header)
            file.flush()

    def write(self, row: StreamRow, answer: FollowedRow, flushes: bool) -> None:
        self._write(self._layout.row(answer))
        if flushes and self._file:
            self._file.flush()
        if self._state:
            _count(self._record, row)
            if monotonic() > self._save_at:
                self.save()

    def _write(self, text: str) -> None:
        assert self._file is not None
        record, data = self._record, text.encode()
        self._file.write(data)
        record.output_bytes += len(data)
        record.output_checksum, self._is_saved = zlib.crc32(data, record.output_checksum), False

    def save(self) -> None:
        """The rows reach the disk before the state that counts them."""
        if self._file is None or self._is_saved:
            return
        began, follower = monotonic(), self._follower
        self._file.flush()
        if self._state:
            if self._is_on_disk:
                os.fsync(self._file.fileno())
            self._record.offset, self._record.alarms = follower.offset, follower.alarms
            follower.stream.save(self._state, self._record)
        self._is_saved = True
        self._save_at = monotonic() + max(SAVE_SECONDS, SAVE_SHARE * (monotonic() - began))


def _count(record: StreamPosition, row: StreamRow) -> None:
    case = row.case
    content = ascii((case.id, case.carried, case.evidence)).encode()
    record.rows += 1
    record.rows_checksum = zlib.crc32(content, record.rows_checksum)
    if record.rows.bit_count() == 1:
        record.early_checksums.append(record.rows_checksum)
