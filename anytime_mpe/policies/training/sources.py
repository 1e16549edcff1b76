"""Where training instances come from: the generators, and users' folders."""

import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from anytime_mpe.formats.evidence.loading import load_cases, load_evidence
from anytime_mpe.formats.loading import load
from anytime_mpe.formats.source import format_suffix, uncompressed_name
from anytime_mpe.inference.questions import BEST_EXPLANATION, MarginalMap, Question
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import Evidence, resolve_evidence
from anytime_mpe.model.generators.building import Instance
from anytime_mpe.model.generators.families import generate
from anytime_mpe.model.model import Model

MODEL_SUFFIXES = (
    *(".bif", ".xmlbif", ".bifxml", ".xml", ".net", ".xdsl"),
    *(".dne", ".dnet", ".dsc", ".pgmx", ".uai", ".lg", ".erg", ".ergo"),
)


class Source(NamedTuple):
    """An instance, or the way to generate it where it is run.

    Instances of one ``network`` stay together in cross-validation. ``key`` follows the content.
    One that ``is_marginal`` asks for the marginal MAP of some variables, drawn at random.
    """

    family: str
    network: str
    key: str
    content: Instance | tuple[int, int, float]
    is_marginal: bool = False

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
    folder: Path, load: Callable[[Path], Model] = load, encoding: str | None = None
) -> Iterator[Source]:
    """Each model with each row of ``NAME.cases.csv``, else with ``MODEL.evid``, else alone."""
    paths = [
        path
        for path in sorted(folder.rglob("*"))
        if format_suffix(path) in MODEL_SUFFIXES and path.is_file() and path.name[0] != "."
    ]
    if not paths:
        raise InputError(f"No file here ends in {', '.join(MODEL_SUFFIXES)}.", folder)
    for path in paths:
        model, plain = load(path), Path(uncompressed_name(path))
        if model.is_compact:
            reason = "Training needs full tables, and this model has compact noisy nodes."
            raise InputError(reason, path)
        cases: list[Evidence] = [{}]
        if (table := plain.with_suffix(".cases.csv")).is_file():
            cases = load_cases(table, model, encoding=encoding) or cases
        elif (beside := Path(f"{plain}.evid")).is_file():
            cases = [load_evidence(beside, model)]
        for case in cases:
            key = hashlib.sha256(f"{model.digest} {case}".encode()).hexdigest()
            yield Source(
                path.name, model.digest, key, Instance(model, resolve_evidence(model, case))
            )
