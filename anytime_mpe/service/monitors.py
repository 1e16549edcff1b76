"""Starting a monitor for a client."""

from anytime_mpe.engine.engine import Engine
from anytime_mpe.engine.monitor import Monitor
from anytime_mpe.model.model import Model
from anytime_mpe.service import schemas
from anytime_mpe.service.asking import check_limits
from anytime_mpe.service.limits import Limits


def start_monitor(
    engine: Engine, limits: Limits, asked: schemas.NewMonitor, model: Model
) -> Monitor:
    options = asked.model_dump(include={"over", "top_k", "within"}, exclude_unset=True)
    check_limits(options, model, limits)
    monitor = engine.monitor(model, **options)
    monitor.update(asked.evidence or {})
    return monitor
