"""The checksum that ties a row of answers to its model, options and case."""

from collections.abc import Mapping
from hashlib import blake2b
from typing import Any

from anytime_mpe.formats.cases import Case, CaseBlock
from anytime_mpe.model.model import Model
from anytime_mpe.report.labels import Labels


class Checksums:
    """For the cases of one table."""

    def __init__(self, model: Model, settings: Mapping[str, Any]) -> None:
        self._job = blake2b(f"{model.digest}{sorted(settings.items())}".encode(), digest_size=6)
        for position, name in enumerate(model.variables):
            self._job.update(repr((name, model.states_at(position))).encode())
        self._findings: Labels | None = None
        self._given = model, settings

    def __reduce__(self) -> tuple[Any, ...]:
        return Checksums, self._given  # a hash that is under way can't be pickled

    def of(self, case: Case) -> str:
        fault = case.error and case.error.reason
        return self._of(repr((case.id, case.carried, case.evidence, fault)))

    def of_block(self, block: CaseBlock) -> list[str]:
        """The same as `of` gives, without making each case."""
        model = block.model
        self._findings = self._findings or Labels(
            ["", *(f"{model.name_at(at)!r}: {state!r}, " for state in model.states_at(at))]
            for at in block.variables.tolist()
        )
        findings = self._findings.joined(block.states + 1, len(", "))
        return [
            self._of(f"({identity!r}, {carried}, {{{own}}}, None)")
            for identity, carried, own in zip(
                block.row_ids(), block.carried_rows(), findings, strict=True
            )
        ]

    def _of(self, case: str) -> str:
        digest = self._job.copy()
        digest.update(case.encode())
        return "c" + digest.hexdigest()  # the letter keeps a spreadsheet from seeing a number
