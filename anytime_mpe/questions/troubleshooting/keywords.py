"""The options of troubleshooting, apart from the question, whose import loads its kernels."""

from collections.abc import Mapping
from typing import Any

from anytime_mpe.questions.diagnosis.roles import GivenRoles
from anytime_mpe.questions.question import Names, QueryKeywords


class TroubleshootingKeywords(QueryKeywords, total=False):
    """The options of troubleshooting. `Engine.submit_troubleshooting` explains them."""

    goal: Mapping[str, Any] | None
    repairs: Mapping[str, Any] | None
    faults: Names | None
    normal: Mapping[str, Any] | None
    observable: Names | None
    costs: Mapping[str, float] | None
    roles: GivenRoles | None
    give_up: float | None
