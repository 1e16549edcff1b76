"""An asyncio monitor: as a plant's readings come in, keep its best explanation up to date.

python examples/monitor.py
"""

import asyncio
from contextlib import suppress
from pathlib import Path

import anytime_mpe as mpe

HERE = Path(__file__).parent
SECONDS_BETWEEN_READINGS = 0.3
DEADLINE = 2.0


async def readings(model):
    """Stands in for sensors: the example's evidence, a quarter at a time."""
    findings = list(mpe.load_evidence(HERE / "plant.evid", model).items())
    for quarter in range(1, 5):
        yield dict(findings[: len(findings) * quarter // 4])
        await asyncio.sleep(SECONDS_BETWEEN_READINGS)


async def show(query, count):
    async for estimate in query:
        print(
            f"{count:4} readings  {estimate.elapsed:6.3f} s  {estimate.status:9}"
            f"{estimate.log10_prob:10.3f} <= {estimate.log10_upper_bound:.3f}"
        )


async def monitor(engine, model):
    earlier = query = watcher = None
    async for evidence in readings(model):
        if watcher is not None:
            watcher.cancel()  # which cancels the query that it waits on
            with suppress(asyncio.CancelledError):
                await watcher
            earlier = query.best()
        query = engine.submit(model, evidence, DEADLINE, start=earlier)
        watcher = asyncio.create_task(show(query, len(evidence)))
    await watcher
    return await query


if __name__ == "__main__":
    with mpe.Engine() as engine:
        result = asyncio.run(monitor(engine, mpe.load(HERE / "plant.bif.gz")))
    print(f"final: {result.status}, log10 probability {result.log10_prob:.3f}")
