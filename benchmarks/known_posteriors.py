"""Queries whose posteriors are known, none of which was used to calibrate the intervals."""

import json
import runpy
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

import anytime_mpe as mpe
from anytime_mpe.inference.driver import finish
from anytime_mpe.inference.elimination.ordering import OrderSearch
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.problem import PackedModel, Problem
from anytime_mpe.model.generators.families import UNFAMILIAR_FAMILIES, generate

MOST_ENTRIES = 2e9  # in the clique tree of a generated instance
SEED, INSTANCES = 11, 3
LONG_RUN = 1e10  # of work


class Known(NamedTuple):
    """``truth`` has the probabilities of ``of`` end to end, each right to within ``tolerance``."""

    family: str
    name: str
    model: mpe.Model
    evidence: dict
    of: list | None
    truth: np.ndarray
    tolerance: float = 1e-9


class Truths:
    """Sums that take seconds, kept in a folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def kept(self, name: str, make):
        if not (path := self._folder / f"{name}.json").exists():
            path.write_text(json.dumps(make()))
        return json.loads(path.read_text())

    def summed(self, name: str, model, evidence, of, work=None) -> np.ndarray:
        """Exact, unless ``work`` limits it."""

        def make():
            with mpe.Engine(workers=2, memory_limit="6GB") as engine:
                solvers = None if work else ["sum-tree", "conditioning"]
                found = engine.posteriors(model, evidence, 600, of, work=work, solvers=solvers)
            assert work or found.exact, name
            return found.values.tolist()

        return np.array(self.kept(name, make))


def from_folder(folder: Path, truths: Truths, distrusted: list[str]) -> Iterator[Known]:
    """``index.json`` has each NAME's family, beside NAME.uai.gz, NAME.uai.evid and NAME.uai.MAR."""
    for name, entry in json.loads((folder / "index.json").read_text()).items():
        model = mpe.load(folder / f"{name}.uai.gz")
        evidence = mpe.load_evidence(folder / f"{name}.uai.evid", model)
        numbers = np.array((folder / f"{name}.uai.MAR").read_text().split()[2:], float)
        truth = np.delete(numbers, np.cumsum(model.sizes + 1) - model.sizes - 1)
        if name in distrusted:
            truth = truths.summed(name, model, evidence, None)
        yield Known(entry["family"], name, model, evidence, None, truth, 2e-6)


def from_traps(script: Path, truths: Truths) -> Iterator[Known]:
    """``script`` has the four functions, each of which returns a model, findings and variables."""
    traps = runpy.run_path(str(script))
    for trap, seeds in (("rare_faults", (0, 1, 4)), ("dense_causes", (0,))):
        for seed in seeds:
            name, case = f"{trap}-{seed}", traps[trap](seed)
            yield Known(trap, name, *case, truths.summed(name, *case))
    for seed, sizes in ((0, ()), (1, (120, 20))):
        case = traps["founders"](seed, *sizes)
        yield Known("founders", f"founders-{seed}", *case, np.full(2 * len(case[2]), 0.5))
    for seed in (0, 1):  # no exact sum is in reach, so a long run is made symmetric
        name, case = f"twins-{seed}", traps["twins"](seed)
        halves = truths.summed(name, *case, LONG_RUN).reshape(2, -1)
        yield Known("twins", name, *case, np.tile(halves.mean(axis=0), 2), 1e-4)


def generated(truths: Truths) -> Iterator[Known]:
    """From seven families that no selector saw, about the largest that can be summed exactly."""
    for family in list(UNFAMILIAR_FAMILIES)[:7]:
        for number in range(INSTANCES):
            name = f"{family}-{number}"
            scale = truths.kept(f"{name}-scale", lambda: _largest_scale(family, number))  # noqa: B023
            if scale:
                model, findings = generate(family, SEED, number, scale)
                seen = (findings.observed >= 0).nonzero()[0]
                case = model, model.named_findings(seen.tolist(), findings.observed[seen].tolist())
                yield Known(family, name, *case, None, truths.summed(name, *case, None))


def _largest_scale(family: str, number: int) -> float | None:
    largest = None
    for scale in np.geomspace(0.01, 1, 30).tolist():
        model, findings = generate(family, SEED, number, scale)
        orders = OrderSearch(Problem(PackedModel(model), findings).net, MemoryBudget(2**31))
        if finish(orders.within(MOST_ENTRIES)) is None:
            break
        largest = scale
    return largest
