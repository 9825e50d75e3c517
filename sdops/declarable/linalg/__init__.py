"""Matrix products, inverses, decompositions and solvers."""
