"""The properties that an op declares, for shape inference, passes and kernels to rely on."""

from enum import Flag, auto


class Trait(Flag):
    """A property of an op. Set it with the decorator `catalog.traits`, and test it with `in`.

    A private member is the bit that tells a trait from the more general trait that it includes.
    """

    NONE = 0
    # The inputs that name no dtypes also take those that have no arithmetic, `dtypes.STORAGE`.
    STORAGE_DTYPES = auto()
    _COPIES = auto()
    # The op only moves data: each output element is a copy of an input element, or padding.
    MOVES = STORAGE_DTYPES | _COPIES
    _STRIDED = auto()
    # Each output can be a strided view of the first input.
    VIEW = MOVES | _STRIDED
    # If the output has the first input's shape and dtype, the output equals that input.
    NO_OP_IF_SAME_SPEC = auto()
    _PASSES_THROUGH = auto()
    # The outputs are the inputs.
    IDENTITY = MOVES | _PASSES_THROUGH
    # The result depends on the inputs' shapes and dtypes, and not on their elements.
    READS_ONLY_SHAPES = auto()
    # The result depends on the bits or the range of a float dtype, so float32 cannot stand in for
    # a 16-bit float.
    DTYPE_SENSITIVE = auto()
    # The op converts floats to the argument `dtype`, and need not round them to 16 bits.
    CHANGES_PRECISION = auto()
    # Each output element is a function of the elements at the same position of the broadcast
    # inputs. The CPU's kernels trace the portable body of such an op, and fuse it if they can.
    # As with batching, this does not hold when the op's `batched(unless=...)` argument is true.
    ELEMENTWISE = auto()
    # Swapping the two inputs gives an equal result.
    COMMUTATIVE = auto()
    # Each output element combines a group of the first input's elements, such as an axis or a
    # window, so the op's cost follows the size of that input.
    REDUCTION = auto()
    # The op takes `data` and `ids`, and works on each group of rows that share an id.
    SEGMENTED = auto()
    # The input named `shape` lists the output's sizes, where its entries are positive.
    SHAPE_FROM_INPUT = auto()
    # With `training=False`, the output is the first input.
    NO_OP_IN_INFERENCE = auto()
    # The op applies a dropout mask, which it draws from `noise_shape`, `seed` and `offset`.
    RANDOM_MASK = auto()
    # The op draws random numbers from the input named `key`, so equal inputs give equal results.
    RANDOM_BY_KEY = auto()
    # The op changes state that outlives the call, such as a variable.
    WRITES_STATE = auto()
    # The op passes its operands to nested graphs, which can so be planned for the constant ones.
    # Unless it is a BRANCH, the outputs of the graph `body` replace the first operands.
    CONTROL_FLOW = auto()
    _CHOOSES = auto()
    # The first input chooses one nested graph, which runs once on the other inputs.
    BRANCH = CONTROL_FLOW | _CHOOSES
