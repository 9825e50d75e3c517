"""Build a graph of the headline ops, save it, load it and run it.

A toy epidemic: contacts carry a random viral load, the load is summed at each person, and
infections are drawn from that sum.
"""

import tempfile
from pathlib import Path

import numpy as np

import sdops

PEOPLE, CONTACTS, STRAINS = 1_000, 20_000, 3


def build() -> sdops.Graph:
    builder = sdops.GraphBuilder()
    receivers = builder.input("receivers", [CONTACTS], "int64")
    cross_immunity = builder.input("cross_immunity", [STRAINS, STRAINS], "float32")

    loads = builder.op("random_gamma", [CONTACTS], [0.5, 1.0, 2.0], 10.0)
    carried = builder.op("dropout", loads, keep_prob=0.8)
    exposure = builder.op("unsorted_segment_sum", carried, receivers, PEOPLE)
    rates = builder.op("matmul", exposure, builder.op("matrix_inverse", cross_immunity))
    infections = builder.op("random_poisson", [], builder.op("relu", rates), dtype="int64")
    strains = builder.op("random_multinomial", builder.op("log1p", exposure), 1)
    return builder.build({"infections": infections, "first_strain": strains})


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "epidemic.sdg")
        build().save(path)
        graph = sdops.load(path)
    print("outputs:", graph.outputs)

    feeds = {
        "receivers": sdops.ops.randomuniform([CONTACTS], 0, PEOPLE, dtype="int64", seed=1),
        "cross_immunity": np.eye(STRAINS) + 0.1,
    }
    results = graph.run(feeds, seed=7)
    print("infections by strain:", results["infections"].sum(axis=0))
    print("first strain caught: ", np.bincount(results["first_strain"].ravel()))

    sdops.set_num_threads(1)
    again = graph.run(feeds, seed=7)
    print("the same on one thread:", all(np.array_equal(again[key], results[key]) for key in again))


if __name__ == "__main__":
    main()
