"""The instances of a folder. A bad file or row is an instance with an error."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from anytime_mpe.comparison.settings import MARGINAL_MAP, POSTERIORS, RunSettings
from anytime_mpe.formats.cases import read_cases
from anytime_mpe.formats.evidence.loading import evidence_beside, load_evidence
from anytime_mpe.formats.folders import file_beside, model_files
from anytime_mpe.formats.source import reading
from anytime_mpe.formats.uai_tasks import load_query, load_solution
from anytime_mpe.jit import Floats
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import Evidence, resolve_evidence
from anytime_mpe.model.model import Model
from anytime_mpe.model.selection import select_variables
from anytime_mpe.policies.jobs import Progress
from anytime_mpe.policies.run_records import instance_digest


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


@dataclass(frozen=True, slots=True)
class InstanceReader:
    """``carry`` and ``encoding`` are those of the case tables."""

    settings: RunSettings
    load: Callable[[Path], Model]
    carry: Sequence[str]
    encoding: str | None

    def read(self, folder: Path, only: Sequence[str], progress: Progress) -> list[FolderInstance]:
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
        instances: list[FolderInstance] = []
        for done, name in enumerate(filter(chosen.__contains__, named)):
            progress("Reading", done, len(chosen))
            try:
                with reading(named[name]):
                    instances += list(self._of_model(name, named[name]))
            except InputError as error:
                instances.append(FolderInstance(name, named[name], error=str(error)))
        progress("Reading", len(chosen), len(chosen))
        return instances

    def _of_model(self, name: str, path: Path) -> Iterator[FolderInstance]:
        """One for each row of ``NAME.cases.csv``; else one, with ``NAME.evid`` if there is that."""
        model = self.load(path)
        variables = self._variables(model, path)
        positions = tuple(map(model.index, variables)) if variables else None

        def instance(
            name: str, evidence: Evidence, reference: Floats | None = None, error: str | None = None
        ) -> FolderInstance:
            digest = instance_digest(model, resolve_evidence(model, evidence))
            return FolderInstance(
                name, path, model.digest, digest, evidence, positions, reference, error
            )

        if table := file_beside(path, ".cases.csv"):
            with closing(
                read_cases(table, model, None, self.carry, encoding=self.encoding)
            ) as rows:
                cases = list(rows)
            if not cases:
                raise InputError("The table has no case.", table)
            is_id_unique = len({case.id or "" for case in cases} - {""}) == len(cases)
            for case in cases:
                own = f"{name} {case.id if is_id_unique else f'line {case.line}'}"
                yield instance(
                    own, case.evidence or {}, error=str(case.error) if case.error else None
                )
        else:
            evidence = load_evidence(beside, model) if (beside := evidence_beside(path)) else {}
            yield instance(name, evidence, self._reference(model, path, variables))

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
