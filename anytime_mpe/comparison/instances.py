"""The instances of a folder. A bad file or row is an instance with an error."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from anytime_mpe.comparison.settings import MARGINAL_MAP, POSTERIORS, RunSettings
from anytime_mpe.formats.folder_cases import FolderCases
from anytime_mpe.formats.folders import file_beside, model_files
from anytime_mpe.formats.source import reading
from anytime_mpe.formats.uai_tasks import load_query, load_solution
from anytime_mpe.jit import Floats
from anytime_mpe.jobs.protocol import Progress
from anytime_mpe.jobs.run_records import instance_digest
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import Evidence, resolve_evidence
from anytime_mpe.model.model import Model
from anytime_mpe.model.selection import select_variables


@dataclass(frozen=True, slots=True, eq=False)
class FolderInstance:
    """All but the model, which is read again for its runs, so that only one is in memory.

    Parameters
    ----------
    variables
        The positions for ``over`` or ``of``.
    reference
        The true posteriors or log10 P(e), from a file.
    """

    name: str
    path: Path
    model_digest: str = ""
    digest: str = ""
    evidence: Evidence = field(default_factory=dict)
    variables: tuple[int, ...] | None = None
    reference: Floats | None = None
    error: str | None = None


def chosen_models(folder: Path, only: Sequence[str]) -> dict[str, Path]:
    """By name, which is the path within the folder. A single model will do for that."""
    paths = [folder] if folder.is_file() else model_files(folder)
    home = folder.parent if folder.is_file() else folder
    named = {path.relative_to(home).as_posix(): path for path in paths}
    chosen: set[str] = set() if only else set(named)
    for pattern in only:
        matches = [
            name
            for name, path in named.items()
            if name == pattern or fnmatchcase(name, pattern) or fnmatchcase(path.name, pattern)
        ]
        if not matches:
            raise InputError(f"No model here matches {pattern!r}.", folder)
        chosen.update(matches)
    return {name: path for name, path in named.items() if name in chosen}


@dataclass(frozen=True, slots=True)
class InstanceReader:
    settings: RunSettings
    load: Callable[[Path], Model]
    tables: FolderCases

    def read(self, models: Mapping[str, Path], progress: Progress) -> list[FolderInstance]:
        instances: list[FolderInstance] = []
        for done, (name, path) in enumerate(models.items()):
            progress("Reading", done, len(models))
            try:
                with reading(path):
                    instances += list(self._of_model(name, path))
            except InputError as error:
                instances.append(FolderInstance(name, path, error=str(error)))
        progress("Reading", len(models), len(models))
        return instances

    def _of_model(self, name: str, path: Path) -> Iterator[FolderInstance]:
        model = self.load(path)
        variables = self._variables(model, path)
        positions = tuple(map(model.index, variables)) if variables else None
        for row, case in self.tables.beside(path, model).items():
            evidence = case.evidence or {}
            yield FolderInstance(
                f"{name} {row}" if row else name,
                path,
                model.digest,
                instance_digest(model, resolve_evidence(model, evidence)),
                evidence,
                positions,
                None if row else self._reference(model, path, variables),
                str(case.error) if case.error else None,
            )

    def _variables(self, model: Model, path: Path) -> tuple[str, ...] | None:
        if self.settings.variables:
            return tuple(map(model.name_at, select_variables(model, self.settings.variables)))
        if self.settings.question != MARGINAL_MAP:
            return None
        if not (query := file_beside(path, ".query")):
            raise InputError("Marginal MAP needs a .query file beside the model, or --over.")
        return tuple(load_query(query, model))

    def _reference(self, model: Model, path: Path, of: Sequence[str] | None) -> Floats | None:
        is_mar = self.settings.question == POSTERIORS
        if self.settings.is_sum and (file := file_beside(path, ".MAR" if is_mar else ".PR")):
            return load_solution(file, model, "MAR" if is_mar else "PR", of)
        return None
