"""Where training instances come from: the generators, and users' folders."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from anytime_mpe.formats.evidence.loading import checked_evidence
from anytime_mpe.formats.folder_cases import FolderCases
from anytime_mpe.formats.folders import model_files
from anytime_mpe.formats.loading import load
from anytime_mpe.inference.objectives import BEST_EXPLANATION, MarginalMap, Marginals, Objective
from anytime_mpe.jobs.run_records import instance_digest
from anytime_mpe.model.evidence import resolve_evidence
from anytime_mpe.model.generators.building import Instance
from anytime_mpe.model.generators.families import generate
from anytime_mpe.model.model import Model


class Source(NamedTuple):
    """An instance, or the way to generate it where it is run.

    Instances of one ``network`` stay together in cross-validation. ``key`` seeds the draws for
    it. One from a folder has an `instance_digest` too.
    One that ``asks`` for marginal MAP or posteriors draws its variables at random.
    """

    family: str
    network: str
    key: str
    content: Instance | tuple[int, int, float]
    asks: Literal["mpe", "marginal", "posteriors"] = "mpe"
    digest: str = ""

    def instance(self) -> Instance:
        if isinstance(self.content, Instance):
            return self.content
        return generate(self.family, *self.content)

    def as_marginal(self) -> "Source":
        return self._replace(key=f"marginal {self.key}", asks="marginal")

    def as_posteriors(self) -> "Source":
        return self._replace(key=f"posteriors {self.key}", asks="posteriors")

    def question(self, instance: Instance) -> Objective:
        if self.asks == "mpe":
            every = np.arange(len(instance.model.sizes))  # a compact model's chains are summed
            return MarginalMap(every) if instance.model.is_compact else BEST_EXPLANATION
        rng = np.random.default_rng(list(self.key.encode()))
        unobserved = rng.permutation((instance.findings.observed < 0).nonzero()[0])
        if self.asks == "posteriors":
            share = rng.choice([0.1, 1.0])
            return Marginals(targets=np.sort(unobserved[: 1 + int(share * len(unobserved))]))
        return MarginalMap(np.sort(unobserved[: 1 + int(rng.uniform(0.05, 0.9) * len(unobserved))]))


ReadFolder = Callable[[Path], Iterator[Source]]


def generated(family: str, seed: int, number: int, scale: float) -> Source:
    name = f"{family} {seed} {number} {scale}"
    return Source(family, name, name, (seed, number, scale))


def in_folder(
    folder: Path,
    load: Callable[[Path], Model] = load,
    encoding: str | None = None,
    carry: Sequence[str] = (),
) -> Iterator[Source]:
    """Each model with each row of ``NAME.cases.csv``, else with ``MODEL.evid``, else alone."""
    tables = FolderCases(carry, encoding)
    for path in model_files(folder):
        model = load(path)
        for case in checked_evidence(list(tables.beside(path, model).values())):
            key = hashlib.sha256(f"{model.digest} {case}".encode()).hexdigest()
            findings = resolve_evidence(model, case)
            digest = instance_digest(model, findings)
            yield Source(path.name, model.digest, key, Instance(model, findings), digest=digest)
    tables.check_carried(folder)
