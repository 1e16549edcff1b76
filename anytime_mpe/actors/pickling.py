"""Carries users' solvers and functions to processes that may not have their modules."""

import sys
import sysconfig
import threading
from collections.abc import Callable, Iterator
from typing import Any

import cloudpickle

from anytime_mpe.actors.warm_up import warm_up_solvers
from anytime_mpe.inference.task import Progress, Solver, Task
from anytime_mpe.inference.traits import traits_of
from anytime_mpe.model.errors import InputError
from anytime_mpe.solvers.registry import (
    is_built_in,
    is_registered,
    register_solver,
    solver_named,
    solver_names,
)

_pickling = threading.Lock()


class Shipped:
    """A user's solver, unpickled only when it runs, so that a failure costs only its own work."""

    def __init__(self, name: str, solver: Solver) -> None:
        self.traits = traits_of(solver)
        self._pickled = pickled(solver, f"The solver {name!r}")

    def search(self, task: Task) -> Iterator[Progress | None]:
        return cloudpickle.loads(self._pickled).search(task)


def shippable(name: str, solver: Solver) -> Solver:
    return solver if is_built_in(solver) else Shipped(name, solver)


def register_missing(solvers: Any) -> None:
    for name, solver in solvers.items():
        if not is_registered(name):
            register_solver(name, solver)


def packed_job(function: Callable[[Any], Any]) -> tuple[bytes, dict[str, Solver]]:
    """With the solvers that it may ask for by name."""
    names = (name for word in ("mpe", "marginal-map", "posteriors") for name in solver_names(word))
    solvers = {name: solver for name in names if not is_built_in(solver := solver_named(name))}
    return pickled(function, "The job"), {name: Shipped(name, solvers[name]) for name in solvers}


def run_packed_job(job: tuple[bytes, Any], item: Any) -> tuple[Any, Exception | None]:
    """The outcome, or the exception as it is: Ray would put a traceback in its message."""
    function, solvers = job
    if solvers:
        warm_up_solvers()  # while all that are registered are ours
    register_missing(solvers)
    try:
        return cloudpickle.loads(function)(item), None
    except Exception as error:
        return None, error


def pickled(thing: Any, description: str) -> bytes:
    """``thing`` as bytes, with its code unless that comes from an installed package."""
    module = sys.modules.get(getattr(thing, "__module__", ""))
    with _pickling:
        with_code = module is not None and _is_users(module)
        if with_code:
            cloudpickle.register_pickle_by_value(module)
        try:
            return cloudpickle.dumps(thing)
        except Exception as error:
            raise InputError(f"{description} can't be sent to another process: {error}") from None
        finally:
            if with_code:
                cloudpickle.unregister_pickle_by_value(module)


def _is_users(module: Any) -> bool:
    file = getattr(module, "__file__", None)
    installed = tuple(sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib"))
    return (
        file is not None
        and not file.startswith(installed)
        and not module.__name__.startswith("anytime_mpe.")
        and module.__name__ not in cloudpickle.cloudpickle.list_registry_pickle_by_value()
    )
