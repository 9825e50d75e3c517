"""The ops: a package for each subject, and in it a module for each family.

An op's module is imported when the op is first asked for. The function under `@declare` is an op's
shape function: it takes a Spec (shape, dtype and, if known, value) for each input, and returns the
Specs of the outputs. Its docstring is the op's help. `@op.check` validates the input values,
`@op.gradient` gives the gradient rule, and `@op.body` computes the op with `xp`, which is NumPy or
CuPy. Native kernels are in sdops/helpers, and some ops have only those. docs/writing-an-op.md has
the details.
"""
