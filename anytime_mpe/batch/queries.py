"""A query for each case, several at once, with their results in order."""

from collections import deque
from collections.abc import Generator, Iterable
from contextlib import ExitStack, closing
from queue import SimpleQueue
from typing import Any

from anytime_mpe.actors.background import Background
from anytime_mpe.engine.engine import Engine
from anytime_mpe.formats.cases import Case
from anytime_mpe.model.errors import InputError
from anytime_mpe.queries.query import Query
from anytime_mpe.questions.question import Question

_QUICK_SHARE = 2  # cases go side by side if together they would need only this part of a deadline
_STREAK = 4  # how many such cases in a row it takes
_QUERIES_SHARE = 16  # they take this part of the engine's queries, as a diagnosis has several
# `submit` does the first milliseconds of the work itself, so longer queries are worth a thread.
_THREAD_SECONDS = 0.001


class _Asking:
    """A case, whose query another thread may still be submitting."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self._query: Query[Any] | None = None
        self._is_cancelled = False
        self._submitted: SimpleQueue[Exception | None] = SimpleQueue()

    def submit(self, question: Question[Any], engine: Engine) -> None:
        try:
            if not (self.case.error or self._is_cancelled):
                self._query = engine.ask(question, self.case.evidence)
            if self._is_cancelled:
                self.cancel()
            self._submitted.put(None)
        except Exception as error:
            self._submitted.put(error)

    def result(self) -> Any:
        if error := self._submitted.get():
            raise error
        return None if self._query is None else self._query.result()

    def cancel(self) -> None:
        self._is_cancelled = True
        if self._query is not None:
            self._query.cancel()


def results_in_order(
    question: Question[Any], cases: Iterable[Case], engine: Engine, at_once: int | None
) -> Generator[tuple[Case, Any], None, None]:
    """With ``at_once`` queries running. Closing it cancels them.

    With None, cases share the workers for as long as they are quickly proved. One that shared
    them and was not proved is asked again alone.
    """
    running: deque[_Asking] = deque()
    again: deque[Case] = deque()
    unread, room = iter(cases), at_once or 1
    most = max(1, min(2 * engine.workers, engine.dispatcher.keeper.max_queries // _QUERIES_SHARE))
    streak, needed = 0, _STREAK
    threads: Background | None = None
    fault: InputError | None = None
    with ExitStack() as stack:
        stack.callback(_cancel, running)
        while True:
            try:
                while len(running) < room and (
                    case := again.popleft() if again else next(unread, None)
                ):
                    running.append(_Asking(case))
                    if threads and room > 1:
                        threads.run(running[-1].submit, question, engine)
                    else:
                        running[-1].submit(question, engine)
            except InputError as error:
                fault, unread = error, iter(())  # the rows before it still get their answers
            if not running:
                break
            result = running[0].result()
            if at_once is None and result is not None:
                is_complete = question.is_complete(result)
                if room > 1 and not is_complete and not result.repeatable:
                    again.extendleft(own.case for own in reversed(running))
                    _cancel(running)
                    room, streak, needed = 1, 0, needed * _STREAK  # so that this stays rare
                    continue
                is_quick = (
                    is_complete and result.elapsed * most * _QUICK_SHARE < question.options.deadline
                )
                streak = streak + 1 if is_quick else 0
                if streak == needed and room < most:
                    room = most
                    if result.elapsed > _THREAD_SECONDS and engine.workers > 1 and not threads:
                        threads = Background(most // 2, "anytime-mpe-cases")
                        stack.enter_context(closing(threads))
            yield running.popleft().case, result
    if fault:
        raise fault


def _cancel(running: deque[_Asking]) -> None:
    for asking in running:
        asking.cancel()
    running.clear()
