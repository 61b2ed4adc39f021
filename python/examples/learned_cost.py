"""Fits a cost model to measured runs, plans with it, and reports its regret.

The model is trained on some of TPC-H's queries and judged on others. Regret is the CPU time of
the plan that a model chooses, over the least of any plan that was tried for that query.
"""

import argparse
from collections.abc import Callable, Iterable
from statistics import geometric_mean

import numpy as np
from numpy.typing import NDArray

import exchequer

Array = NDArray[np.float64]


def candidates(optimizer: exchequer.Optimizer, sql: str, count: int) -> list[exchequer.Plan]:
    """The cheapest plan and some rivals, less those that are not worth the wait."""
    best = optimizer.plan(sql)
    return [best, *(plan for plan in optimizer.sample(sql, count) if plan.cost < 8 * best.cost)]


def training_data(plans: Iterable[exchequer.Plan]) -> tuple[list[str], Array, Array]:
    """The names of the features, their amounts in each node, and each node's nanoseconds."""
    rows = [row for plan in plans for row in plan.measure().features()]
    # How much a node has read is known only if it has read all.
    rows = [row for row in rows if row["finished"] and row["cpu_ms"]]
    names = [name for name in rows[0] if name.endswith("_ns") and any(row[name] for row in rows)]
    amounts = np.array([[row[name] for name in names] for row in rows])
    return names, amounts, np.array([1e6 * row["cpu_ms"] for row in rows])


def fit(amounts: Array, nanos: Array) -> Array:
    """Poisson regression by multiplicative updates, which keep every price above 0."""
    prices = np.ones(amounts.shape[1])
    for _ in range(2000):
        prices *= amounts.T @ (nanos / np.maximum(amounts @ prices, 1.0)) / amounts.sum(axis=0)
    return prices


def cost_model(prices: dict[str, float]) -> Callable[[exchequer.Node], float | None]:
    """Replaces the CPU part of each cost, unless the node does work that was never measured."""

    def cost(node: exchequer.Node) -> float | None:
        work = {name: amount for name, amount in node.features.items() if name.endswith("_ns")}
        if not work.keys() <= prices.keys():
            return None
        micros = sum(prices[name] * amount for name, amount in work.items()) / 1000
        return node.cost - node.cpu_cost + micros / node.parallelism

    return cost


def cpu_times(plans: list[exchequer.Plan], repeat: int) -> list[float]:
    """The least CPU time of each plan. Equal plans share theirs, so that noise is no regret."""
    shapes = [plan.summary()["fingerprint"] for plan in plans]
    different = dict(zip(shapes, plans, strict=True))
    rounds = [
        {shape: plan.measure().summary()["cpu_ms"] for shape, plan in different.items()}
        for _ in range(repeat)
    ]
    return [min(times[shape] for times in rounds) for shape in shapes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="tpch:1")
    parser.add_argument("--queries", type=int, default=22, help="how many of the 22 to use")
    parser.add_argument("--plans", type=int, default=4, help="rivals to sample for each")
    parser.add_argument("--repeat", type=int, default=3, help="runs of each plan that is judged")
    options = parser.parse_args()

    optimizer = exchequer.Optimizer(data=options.data, streams=2)
    queries = list(optimizer.queries("tpch").items())[: options.queries]
    training, held_out = queries[0::2], queries[1::2]
    plans = [plan for _, sql in training for plan in candidates(optimizer, sql, options.plans)]
    names, amounts, nanos = training_data(plans)
    prices = fit(amounts, nanos)
    print(f"Fitted {len(names)} prices to {len(nanos)} nodes of {len(plans)} plans.\n")

    learned = optimizer.replace(cost_model=cost_model(dict(zip(names, prices, strict=True))))
    print(f"{'regret':8}{'learned':>10}{'built-in':>10}")
    regrets = []
    for name, sql in held_out:
        tried = [learned.plan(sql), *candidates(optimizer, sql, options.plans)]
        times = cpu_times(tried, options.repeat)
        regrets.append([time / min(times) for time in times[:2]])
        print(f"{name:8}" + "".join(f"{regret:10.2f}" for regret in regrets[-1]))
    means = [geometric_mean(column) for column in zip(*regrets, strict=True)]
    print(f"{'geomean':8}" + "".join(f"{mean:10.2f}" for mean in means))


if __name__ == "__main__":
    main()
