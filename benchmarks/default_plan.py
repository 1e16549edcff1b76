"""The default plan against each single solver, equal shares of all, and the per-instance oracle.

Plans run on an engine with two workers, by the wall clock, on a model that is new to it. A single
solver has one worker and is timed by its CPU clock, so that two can run at once. The oracle is the
best single solver for each instance. To save time, the solvers that the selectors never choose run
past the first deadline only on some instances, which get a table of their own.
"""

import argparse
import copy
import math
from pathlib import Path

import numpy as np

import anytime_mpe as mpe
from anytime_mpe.actors.jobs import JobRunner
from anytime_mpe.model.generators.families import FAMILIES
from anytime_mpe.policies.dealing import EXACT, OPENER, PROVER
from anytime_mpe.policies.selectors import SHIPPED, load_selectors
from anytime_mpe.policies.training.regret import mean_ranks, regrets
from anytime_mpe.policies.training.runs import traced_run
from anytime_mpe.policies.training.sources import generated, in_folder

PLANS = {"default plan": None, "equal shares": mpe.solver_names()}
MEMORY = 2**30  # for each worker


def outcomes_on(instance, lengths, deadlines, engine, jobs):
    """For each deadline, each entrant's value and whether it has a proof."""
    model, observed = instance.model, instance.findings.observed
    seen = (observed >= 0).nonzero()[0]
    evidence = model.named_findings(seen.tolist(), observed[seen].tolist())
    for variable, weights in instance.findings.likelihoods.items():
        likelihoods = zip(model.states_at(variable), (10**weights).tolist(), strict=True)
        evidence[model.name_at(variable)] = dict(likelihoods)
    outcomes, optimum = {deadline: {} for deadline in deadlines}, math.inf
    for deadline in deadlines:
        for name, solvers in PLANS.items():
            result = engine.solve(copy.copy(model), evidence, deadline, solvers=solvers)
            proved = result.status in ("optimal", "impossible")
            outcomes[deadline][name] = (result.log10_prob, proved)
            optimum = result.log10_prob if proved else optimum

    def run(solver):
        # One that might yet prove the optimum does not stop there.
        can_prove = solver in (EXACT, PROVER, "dual", "soft-arc")
        return traced_run(
            instance, solver, lengths[solver], MEMORY, math.inf if can_prove else optimum
        )

    solvers = list(lengths)
    for place, trace in jobs.run(run, solvers):
        for deadline in deadlines:
            if deadline <= lengths[solvers[place]]:
                outcome = (trace.answer(deadline)[0], trace.proved_by(deadline))
                outcomes[deadline][solvers[place]] = outcome
    return outcomes


def print_table(title, rows, singles):
    names = [*PLANS, *singles]
    table = np.array([[row[name] for name in names] for row in rows])
    values, proved = table[..., 0], table[..., 1] > 0
    losses, answers = regrets(values, proved), regrets(values, np.zeros_like(proved))
    means, ranks, answer_ranks = losses.mean(axis=0), mean_ranks(losses), mean_ranks(answers)
    print(f"\n{title}: {len(rows)} instances")
    print(f"  {'':20}mean rank  by answer  regret  best answers  proofs")
    for own in np.argsort(ranks):
        print(
            f"  {names[own]:20}{ranks[own]:9.2f}{answer_ranks[own]:11.2f}{means[own]:8.3f}"
            f"{(answers[:, own] == 0).sum():14}{proved[:, own].sum():8}"
        )
    best = len(PLANS) + means[len(PLANS) :].argmin()
    oracle = losses[:, len(PLANS) :].min(axis=1).mean()
    print(f"  Regret of the best single solver, {names[best]}: {means[best]:.3f}.")
    print(f"  Regret of the oracle: {oracle:.3f}.")
    if means[best] > oracle:
        closed = (means[best] - means[0]) / (means[best] - oracle)
        print(f"  The default plan closes {closed:.0%} of that gap.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="of models, each with MODEL.evid")
    parser.add_argument("--instances", type=int, default=3, help="generated, of each family")
    parser.add_argument("--seed", type=int, default=1000, help="not that of the training")
    parser.add_argument("--deadlines", type=float, nargs="+", default=[0.1, 1.0])
    parser.add_argument(
        "--every", type=int, default=6, help="all solvers run on 1 instance in so many"
    )
    parser.add_argument("--selectors", default=SHIPPED)
    parser.add_argument(
        "--verbose", action="store_true", help="name where the default plan is beaten"
    )
    arguments = parser.parse_args()

    deadlines, everyone = sorted(arguments.deadlines), mpe.solver_names()
    contenders = [EXACT, PROVER, OPENER, *load_selectors(arguments.selectors).approximate.choices]
    sets = {
        "generated": [
            generated(family, arguments.seed, number, 1.0)
            for family in FAMILIES
            for number in range(arguments.instances)
        ]
    } | {folder.name: in_folder(folder) for folder in arguments.folders}
    with (
        mpe.Engine(2, memory_limit=2 * MEMORY, selectors=arguments.selectors) as engine,
        JobRunner(2) as jobs,
    ):
        for title, sources in sets.items():
            outcomes = []
            for place, source in enumerate(sources):
                long = everyone if place % arguments.every == 0 else contenders
                lengths = {name: deadlines[-1 if name in long else 0] for name in everyone}
                outcomes.append(outcomes_on(source.instance(), lengths, deadlines, engine, jobs))
                for deadline, row in outcomes[-1].items() if arguments.verbose else ():
                    winner = max(row, key=row.get)
                    if (gap := row[winner][0] - row["default plan"][0]) > 1e-6:
                        print(
                            f"{source.family} at {deadline:g} s: {winner} is {gap:.3g} ahead",
                            flush=True,
                        )
            for deadline in deadlines if outcomes else ():
                rows = [own[deadline] for own in outcomes]
                complete = [row for row in rows if row.keys() >= set(everyone)]
                if len(complete) < len(rows):
                    print_table(f"{title} at {deadline:g} s, the contenders", rows, contenders)
                print_table(f"{title} at {deadline:g} s, all solvers", complete, everyone)


if __name__ == "__main__":
    main()
