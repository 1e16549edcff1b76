"""The most probable explanation of a Bayesian network, by a deadline."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from anytime_mpe.batch.answers import solve_cases as solve_cases
    from anytime_mpe.batch.files import write_answers as write_answers
    from anytime_mpe.batch.frames import solve_table as solve_table
    from anytime_mpe.comparison.results import ComparedRuns as ComparedRuns
    from anytime_mpe.comparison.running import compare as compare
    from anytime_mpe.engine.default import diagnose as diagnose
    from anytime_mpe.engine.default import posteriors as posteriors
    from anytime_mpe.engine.default import solve as solve
    from anytime_mpe.engine.default import troubleshoot as troubleshoot
    from anytime_mpe.engine.engine import Engine as Engine
    from anytime_mpe.engine.monitor import Monitor as Monitor
    from anytime_mpe.evaluation.running import evaluate as evaluate
    from anytime_mpe.evaluation.scores import Evaluation as Evaluation
    from anytime_mpe.evaluation.streams import StreamEvaluation as StreamEvaluation
    from anytime_mpe.evaluation.streams import evaluate_stream as evaluate_stream
    from anytime_mpe.filtering.answers import StepPosteriors as StepPosteriors
    from anytime_mpe.filtering.filter import Filter as Filter
    from anytime_mpe.formats.evidence.loading import load_cases as load_cases
    from anytime_mpe.formats.evidence.loading import load_evidence as load_evidence
    from anytime_mpe.formats.loading import load as load
    from anytime_mpe.formats.models.libraries import from_pgmpy as from_pgmpy
    from anytime_mpe.formats.models.libraries import from_pyagrum as from_pyagrum
    from anytime_mpe.formats.uai_tasks import load_query as load_query
    from anytime_mpe.formats.uai_tasks import uai_result as uai_result
    from anytime_mpe.formats.unrolling import unroll as unroll
    from anytime_mpe.formats.writing import save as save
    from anytime_mpe.inference.task import Progress as Progress
    from anytime_mpe.inference.task import Task as Task
    from anytime_mpe.model.errors import InputError as InputError
    from anytime_mpe.model.model import Model as Model
    from anytime_mpe.model.noisy_in_code import NoisyMax as NoisyMax
    from anytime_mpe.model.noisy_in_code import NoisyOr as NoisyOr
    from anytime_mpe.model.posteriors import Posteriors as Posteriors
    from anytime_mpe.model.result import Result as Result
    from anytime_mpe.model.result import Status as Status
    from anytime_mpe.queries.query import Query as Query
    from anytime_mpe.queries.solver_query import OverloadedError as OverloadedError
    from anytime_mpe.questions.diagnosis.result import Diagnosis as Diagnosis
    from anytime_mpe.questions.diagnosis.roles import roles_of as roles_of
    from anytime_mpe.questions.troubleshooting.advice import Advice as Advice
    from anytime_mpe.questions.troubleshooting.history import Repair as Repair
    from anytime_mpe.questions.troubleshooting.history import Skip as Skip
    from anytime_mpe.solvers.registry import register_solver as register_solver
    from anytime_mpe.solvers.registry import solver_names as solver_names

# Names load on first use, so that `anytime-mpe --help` does not wait for Numba.
_HOMES = {
    "Advice": "questions.troubleshooting.advice",
    "ComparedRuns": "comparison.results",
    "Diagnosis": "questions.diagnosis.result",
    "Engine": "engine.engine",
    "Evaluation": "evaluation.scores",
    "Filter": "filtering.filter",
    "InputError": "model.errors",
    "Model": "model.model",
    "Monitor": "engine.monitor",
    "NoisyMax": "model.noisy_in_code",
    "NoisyOr": "model.noisy_in_code",
    "OverloadedError": "queries.solver_query",
    "Posteriors": "model.posteriors",
    "Progress": "inference.task",
    "Query": "queries.query",
    "Repair": "questions.troubleshooting.history",
    "Result": "model.result",
    "Skip": "questions.troubleshooting.history",
    "Status": "model.result",
    "StepPosteriors": "filtering.answers",
    "StreamEvaluation": "evaluation.streams",
    "Task": "inference.task",
    "compare": "comparison.running",
    "diagnose": "engine.default",
    "evaluate": "evaluation.running",
    "evaluate_stream": "evaluation.streams",
    "from_pgmpy": "formats.models.libraries",
    "from_pyagrum": "formats.models.libraries",
    "load": "formats.loading",
    "load_cases": "formats.evidence.loading",
    "load_evidence": "formats.evidence.loading",
    "load_query": "formats.uai_tasks",
    "posteriors": "engine.default",
    "register_solver": "solvers.registry",
    "roles_of": "questions.diagnosis.roles",
    "save": "formats.writing",
    "solve": "engine.default",
    "solve_cases": "batch.answers",
    "solve_table": "batch.frames",
    "solver_names": "solvers.registry",
    "troubleshoot": "engine.default",
    "uai_result": "formats.uai_tasks",
    "unroll": "formats.unrolling",
    "write_answers": "batch.files",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
