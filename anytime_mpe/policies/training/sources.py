"""Where training instances come from: the generators, and users' folders."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from anytime_mpe.formats.evidence.loading import checked_evidence
from anytime_mpe.formats.folder_cases import FolderCases
from anytime_mpe.formats.folders import model_files
from anytime_mpe.formats.loading import load
from anytime_mpe.inference.questions import BEST_EXPLANATION, MarginalMap, Question
from anytime_mpe.jobs.run_records import instance_digest
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import resolve_evidence
from anytime_mpe.model.generators.building import Instance
from anytime_mpe.model.generators.families import generate
from anytime_mpe.model.model import Model


class Source(NamedTuple):
    """An instance, or the way to generate it where it is run.

    Instances of one ``network`` stay together in cross-validation. ``key`` seeds the draws for
    it. One from a folder has an `instance_digest` too.
    One that ``is_marginal`` asks for the marginal MAP of some variables, drawn at random.
    """

    family: str
    network: str
    key: str
    content: Instance | tuple[int, int, float]
    is_marginal: bool = False
    digest: str = ""

    def instance(self) -> Instance:
        if isinstance(self.content, Instance):
            return self.content
        return generate(self.family, *self.content)

    def as_marginal(self) -> "Source":
        return self._replace(key=f"marginal {self.key}", is_marginal=True)

    def question(self, instance: Instance) -> Question:
        if not self.is_marginal:
            return BEST_EXPLANATION
        rng = np.random.default_rng(list(self.key.encode()))
        unobserved = rng.permutation((instance.findings.observed < 0).nonzero()[0])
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
        if model.is_compact:
            reason = "Training needs full tables, and this model has compact noisy nodes."
            raise InputError(reason, path)
        for case in checked_evidence(list(tables.beside(path, model).values())):
            key = hashlib.sha256(f"{model.digest} {case}".encode()).hexdigest()
            findings = resolve_evidence(model, case)
            digest = instance_digest(model, findings)
            yield Source(path.name, model.digest, key, Instance(model, findings), digest=digest)
    tables.check_carried(folder)
