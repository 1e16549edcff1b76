"""What a training file says."""

from pathlib import Path
from typing import Annotated

import msgspec

from anytime_mpe.formats.config_files import check_version, converted, located, read_yaml
from anytime_mpe.jobs.run_records import RUN_JOURNAL
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.generators.families import FAMILIES, TRAINING_FAMILIES, UNFAMILIAR_FAMILIES
from anytime_mpe.model.validation import check_known
from anytime_mpe.policies.planning.allocation import EXACT, FIRST_ANSWER, PROVER
from anytime_mpe.policies.teams import members
from anytime_mpe.solvers.registry import solver_names, stored_solver

CONFIGURATION_VERSION = 1
TEAMS = ("gls+lns", "annealing+lns")  # lns crosses what the other finds with the best answer
_Count = Annotated[int, msgspec.Meta(ge=0, le=100_000)]
_Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
_Seconds = Annotated[float, msgspec.Meta(ge=0.001, le=86_400)]
_Megabytes = Annotated[int, msgspec.Meta(ge=1, le=2**24)]


class Configuration(msgspec.Struct, frozen=True):
    """`configs/training.yaml` explains each key."""

    version: int = CONFIGURATION_VERSION
    seed: Annotated[int, msgspec.Meta(ge=0, lt=2**32)] = 0
    families: tuple[str, ...] = tuple(TRAINING_FAMILIES)
    scale: Annotated[float, msgspec.Meta(ge=0.01, le=4)] = 1.0
    instances: _Count = 60
    exact_instances: _Count = 100
    marginal_instances: _Count = 0
    posterior_instances: _Count = 0
    adaptation_instances: _Count = 0
    unfamiliar_families: tuple[str, ...] = tuple(UNFAMILIAR_FAMILIES)
    folders: tuple[str, ...] = ()
    comparisons: tuple[str, ...] = ()
    solvers: tuple[str, ...] = ()
    favourites: tuple[str, ...] = ("lns", "gls", "annealing", "soft-arc")
    pilot_instances: Annotated[int, msgspec.Meta(ge=1, le=100_000)] = 3
    finalists: Annotated[int, msgspec.Meta(ge=1, le=100)] = 8
    deadlines: Annotated[tuple[_Seconds, ...], msgspec.Meta(min_length=1, max_length=32)] = (
        0.01, 0.03, 0.1, 0.3, 1.0,
    )  # fmt: skip
    long_deadlines: Annotated[tuple[_Seconds, ...], msgspec.Meta(max_length=32)] = ()
    long_share: _Share = 0.4
    memory_mb: Annotated[tuple[_Megabytes, ...], msgspec.Meta(min_length=1)] = (16, 128, 1024)
    folds: Annotated[int, msgspec.Meta(ge=2, le=100)] = 5
    population: Annotated[int, msgspec.Meta(ge=2, le=1000)] = 20
    generations: Annotated[int, msgspec.Meta(ge=0, le=1000)] = 20
    trees: Annotated[int, msgspec.Meta(ge=1, le=200)] = 40

    @property
    def candidates(self) -> tuple[str, ...]:
        """The solvers and teams that enter the pilot. The others always run."""
        names = dict.fromkeys(self.solvers or (*solver_names(), *TEAMS))
        return tuple(name for name in names if name not in (EXACT, PROVER, FIRST_ANSWER))


def load_configuration(path: Path) -> Configuration:
    """Read and check a training file."""
    root, content = read_yaml(path, "a training file")
    if not isinstance(content, dict):
        raise InputError("Expected a mapping with keys such as `instances`.", path)
    for key, _ in root.value:
        with located(path, key.start_mark.line + 1):
            _check(converted({key.value: content[key.value]}, Configuration), path.parent)
    configuration = converted(content, Configuration)
    if not (configuration.folders or (configuration.families and configuration.instances)):
        raise InputError("There is nothing to train on. Give `instances` or `folders`.", path)
    return configuration


def _check(configuration: Configuration, home: Path) -> None:
    check_version(configuration.version, CONFIGURATION_VERSION)
    for family in (*configuration.families, *configuration.unfamiliar_families):
        check_known(family, FAMILIES, "There is no family")
    for choice in (*configuration.solvers, *configuration.favourites):
        for solver in members(choice):
            stored_solver(solver)
    if not configuration.candidates:
        raise InputError(f"Name a solver other than {EXACT}, {PROVER} and {FIRST_ANSWER}.")
    for folder in configuration.folders:
        if not (home / Path(folder).expanduser()).is_dir():
            raise InputError(f"There is no folder {folder!r}.")
    for folder in configuration.comparisons:
        if not (home / Path(folder).expanduser() / RUN_JOURNAL).is_file():
            raise InputError(f"{folder!r} has no {RUN_JOURNAL}, so it is no output of `compare`.")
