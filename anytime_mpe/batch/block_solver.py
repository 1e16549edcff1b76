"""The work on one block of cases, which a thread or a worker on any node can do."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from anytime_mpe.formats.cases import CaseBlock
from anytime_mpe.jit import Flags
from anytime_mpe.jit.clock import now
from anytime_mpe.model.evidence import UNOBSERVED
from anytime_mpe.model.model import Model
from anytime_mpe.questions.columns import BlockAnswers, BlockCircuits


class Solved(NamedTuple):
    """A block whose columns all have proved answers. ``elapsed`` is each one's share."""

    block: CaseBlock
    found: BlockAnswers
    blocks: BlockCircuits
    solver: str
    elapsed: float


RowTexts = Callable[[Solved], list[str]]


class BlockOutcome(NamedTuple):
    """``found`` has the cases that ``is_found`` marks, until ``texts`` takes its place."""

    is_found: Flags
    elapsed: float
    found: Any
    texts: list[str] | None = None


@dataclass(frozen=True)
class BlockSolver:
    """Workers get its circuits as they are: one compiled there might break ties another way."""

    model: Model
    blocks: BlockCircuits
    solver: str
    compiled: list[Any]  # each a `CompiledModel`, but that the MPE's may be a `PrunedTree`
    has_lanes: bool
    row_texts: RowTexts | None

    def __call__(self, sent: CaseBlock) -> BlockOutcome:
        """Both steps, for a block from `to_send`."""
        block = replace(sent, model=self.model)
        return self.with_texts(block, self.find(block))

    def find(self, block: CaseBlock) -> BlockOutcome:
        started = now()
        observed = np.full((len(block.lines), len(block.model.sizes)), UNOBSERVED)
        observed[:, block.variables] = block.states
        found = self.blocks.find(self.compiled, observed)
        elapsed = (now() - started) / max(1, len(observed))
        is_found = np.isfinite(found.scores)  # the rest need a conflict, or logarithms
        return BlockOutcome(is_found, elapsed, type(found)._make(part[is_found] for part in found))

    def with_texts(self, block: CaseBlock, outcome: BlockOutcome) -> BlockOutcome:
        if not self.row_texts:
            return outcome
        kept = block.setting_aside(~outcome.is_found, lambda row: None)
        texts = self.row_texts(self.solved(kept, outcome)) if len(kept.lines) else []
        return outcome._replace(found=None, texts=texts)

    def solved(self, kept: CaseBlock, outcome: BlockOutcome) -> Solved:
        return Solved(kept, outcome.found, self.blocks, self.solver, outcome.elapsed)

    def with_own_buffers(self) -> "BlockSolver":
        compiled = [circuit.with_own_buffers(self.has_lanes) for circuit in self.compiled]
        return replace(self, compiled=compiled)


def to_send(block: CaseBlock) -> CaseBlock:
    """Without the model, which a worker has, and the cases that are not for circuits."""
    return replace(block, model=None, others=[])  # type: ignore[arg-type]
