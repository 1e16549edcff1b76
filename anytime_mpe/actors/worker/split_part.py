"""Which split proof a worker takes part in, and with which subproblems."""

from dataclasses import dataclass

from anytime_mpe.inference.subproblems import WHOLE, Allotment
from anytime_mpe.inference.task import Split, Workspace


@dataclass(slots=True)
class SplitPart:
    """Any thread may replace ``heard`` or ``allotment`` with the meta-reasoner's word."""

    heard: Split | None = None
    allotment: Allotment | None = None
    _offered: Split | None = None

    def offer(self, split: Split) -> None:
        """The worker begins on its own split at once, unless it has heard of another."""
        self._offered = split
        if self.heard is None:
            self.allotment = Allotment(split.key, (WHOLE,))

    def update(self, workspace: Workspace) -> bool:
        """Call it between slices. Returns whether the workspace has a new split."""
        split, offered = self.heard, self._offered
        if split is None or (offered is not None and offered.key == split.key):
            split = offered  # which is set up already
        workspace.allotment = self.allotment
        if split is None or (workspace.split is not None and workspace.split.key == split.key):
            return False
        workspace.split = split
        return True
