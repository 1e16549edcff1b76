"""Small devices to troubleshoot, and what brute force says of them."""

import functools
import math

import numpy as np

import anytime_mpe as mpe

PARTS = 4  # every probability is a multiple of a quarter, so a random number has four values


class SmallDevice:
    """Faults may have parents, tables have zeros, and a repair may fail or do harm."""

    def __init__(self, seed):
        rng = self.rng = np.random.default_rng(seed)
        names = ["A", "B", "C", "Goal", "S", "T"]
        self.sizes = dict(zip(names, rng.choice([1, 2, 3], 6, p=[0.05, 0.7, 0.25]), strict=True))
        self.sizes["Goal"] = max(self.sizes["Goal"], 2)
        self.parents, self.tables = {}, {}
        for at, name in enumerate(names):
            chance = 0.9 if name == "Goal" else 0.5 if at > 3 else 0.3
            parents = self.parents[name] = [own for own in names[:at] if rng.random() < chance]
            shape, size = [self.sizes[own] for own in parents], self.sizes[name]
            table = rng.multinomial(PARTS, np.ones(size) / size, shape) / PARTS
            if name == "Goal" and seed % 2:
                table[(0,) * len(shape)] = np.arange(size) == 0
            self.tables[name] = table
        states = {name: [f"s{at}" for at in range(size)] for name, size in self.sizes.items()}
        tables = {name: (self.parents[name], self.tables[name]) for name in reversed(names)}
        self.model = mpe.Model.bayesian(dict(reversed(states.items())), tables)
        self.success = {"A": 1.0, "B": rng.choice([0.5, 1.0]), "C": 1.0}
        self.repairs = {name: float(rng.integers(1, 20)) for name in "ABC"}
        self.tests = {name: float(rng.integers(0, 4)) / 2 for name in ("S", "T", "C")}
        self.goal = ["Goal", "S"] if seed % 5 == 0 else ["Goal"]
        self.give_up = float(rng.integers(5, 40)) if seed % 3 == 0 else None
        # The last two columns say whether a first and a second repair of B work.
        grid = np.indices([PARTS] * 6 + [2, 2]).reshape(8, -1)
        self.numbers = dict(zip(names, (grid[:6] + 0.5) / PARTS, strict=True))
        self.luck = grid[6:] < 2 * self.success["B"]
        self.states = functools.cache(self._states)

    @property
    def options(self):
        repairs = {n: {"cost": c, "success": self.success[n]} for n, c in self.repairs.items()}
        return {
            "goal": dict.fromkeys(self.goal, "s0"),
            "repairs": repairs,
            "normal": dict.fromkeys("ABC", "s0"),
            "observable": list(self.tests),
            "costs": self.tests,
            "give_up": self.give_up,
        }

    def _states(self, done):
        states = {}
        for name, table in self.tables.items():
            rows = table.cumsum(-1)[tuple(states[own] for own in self.parents[name])]
            state = (rows <= self.numbers[name][:, None]).sum(-1)
            held = self.luck[: done.count(name)].any(axis=0) if name == "B" else name in done
            states[name] = np.where(held, 0, state)
        return states

    def is_mended(self, done):
        return np.all([self.states(done)[name] == 0 for name in self.goal], axis=0)

    def history(self, repairs):
        """One that happens in some world, with the weights of the worlds that fit it."""
        rng, weights, done, events = self.rng, np.ones(self.luck.shape[1]), (), []
        world = rng.choice(np.flatnonzero(~self.is_mended(()) | self.is_mended(()).all()))
        for repair in [None, *repairs]:
            if repair:
                done = (*done, repair)
                events.append(mpe.Repair(repair))
            findings = {}
            for name, states in self.states(done).items():
                if rng.random() < (0.85 if name in self.goal else 0.2):
                    findings[name] = f"s{states[world]}"
                    weights = weights * (states == states[world])
                elif rng.random() < 0.1:
                    given = rng.random(self.sizes[name]) + 0.1
                    findings[name] = {f"s{at}": weight for at, weight in enumerate(given)}
                    weights = weights * given[states]
            events.append(findings)
        return events, weights / weights.sum(), done

    def least_cost(self, weights, done):
        """By trying every policy. None if all the repairs together never mend it."""
        left = [name for name in self.repairs if name not in done]
        if self.give_up is None:
            weights = weights * (self.is_mended(done) | self.is_mended((*done, *left)))
        known = {}

        def after(worlds, done, shown):
            outcomes = sum(self.states(done)[name][worlds] * 3**at for at, name in enumerate(shown))
            return [worlds[outcomes == outcome] for outcome in set(outcomes.tolist())]

        def cost(worlds, done):
            if self.is_mended(done)[worlds[0]]:
                return 0.0
            if (key := (worlds.tobytes(), done)) not in known:
                total = weights[worlds].sum()
                costs = [total * (math.inf if self.give_up is None else self.give_up)]
                for name, price in self.tests.items():
                    if len(parts := after(worlds, done, [name])) > 1:
                        costs.append(total * price + sum(cost(part, done) for part in parts))
                for name in set(left) - set(done):
                    later = tuple(sorted((*done, name)))
                    parts = after(worlds, later, self.goal)
                    costs.append(
                        total * self.repairs[name] + sum(cost(own, later) for own in parts)
                    )
                known[key] = min(costs)
            return known[key]

        if not weights.any():
            return None
        parts = after(np.flatnonzero(weights), done, self.goal)
        return sum(cost(part, done) for part in parts) / weights.sum()
