"""The `skipgram` op, which is one training step of word2vec embeddings."""

from typing import Annotated, Any, TypeAlias

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidTypeError, InvalidValueError
from sdops.core.spec import Shape, Spec, compatible, format_shape
from sdops.declarable._checks import require_all
from sdops.declarable._indices import as_int64, require_in_range
from sdops.registry.annotations import Input
from sdops.registry.catalog import declare

# Float dtypes are accepted too, because an unused input is empty and its dtype does not matter.
_Integers: TypeAlias = Annotated[Spec, Input(dtypes.REALS, group=None)]
_Floats: TypeAlias = Annotated[Spec, Input(dtypes.FLOATS, loose=True)]

# Real models use tens of negative samples. The cap exists because Ctrl-C cannot stop a kernel.
_MAX_NEGATIVES = 2**16
_INPUT_NAMES = (
    "target", "ng_starter", "indices", "codes", "syn0", "syn1", "syn1_neg", "exp_table",
    "neg_table", "alpha", "random_value", "inference_vector",
)  # fmt: skip


def _is_known_empty(spec: Spec) -> bool:
    return spec.shape is not None and 0 in spec.shape


def _is_known_nonempty(spec: Spec) -> bool:
    return bool(shapes.element_count(spec.shape))


def _require_nonempty_shape(name: str, spec: Spec, shape: Shape) -> None:
    """Raise if an input that the step needs is empty or does not have this `shape`."""
    if _is_known_empty(spec):
        raise InvalidValueError(f"{name} is needed, and so must not be empty")
    if not compatible(spec.shape, shape):
        raise InvalidValueError(
            f"{name} must have shape {format_shape(shape)}, got {format_shape(spec.shape)}"
        )


def _require_integer_inputs(given: dict[str, Spec], names: list[str], shape: Shape) -> None:
    """Raise unless each of the named inputs is a non-empty integer array of this `shape`."""
    for name in names:
        _require_nonempty_shape(name, given[name], shape)
        if _is_known_nonempty(given[name]):
            dtypes.require(name, given[name].dtype, dtypes.INTEGERS)


def _require_step_inputs(
    given: dict[str, Spec], batch: tuple[int | None, ...], negatives: int
) -> None:
    """Check that the inputs which this step uses are non-empty, with matching shapes and dtypes.

    `given` maps input names to Specs. `batch` is the shape of `alpha`, so () for a single step.
    """
    inferring = batch == () and not _is_known_empty(given["inference_vector"])
    if inferring and not _is_known_nonempty(given["inference_vector"]):
        return  # Whether inference_vector is empty, and so unused, is known only at run time.
    vectors_name = "inference_vector" if inferring else "syn0"
    vectors, tables = given[vectors_name], []
    _require_nonempty_shape(vectors_name, vectors, (None,) if inferring else (None, None))
    _require_integer_inputs(given, [] if inferring else ["target"], batch)
    if _is_known_nonempty(given["indices"]) or _is_known_nonempty(given["codes"]):
        _require_integer_inputs(given, ["indices"], (*batch, None))
        _require_integer_inputs(given, ["codes"], given["indices"].shape)
        tables.append("syn1")
    if negatives:
        _require_integer_inputs(given, ["ng_starter", "random_value"], batch)
        _require_nonempty_shape("neg_table", given["neg_table"], (None,))
        tables.append("syn1_neg")
    for name in [*tables, "exp_table"] if tables else []:
        width = () if name == "exp_table" else (vectors.shape[-1] if vectors.shape else None,)
        _require_nonempty_shape(name, given[name], (None, *width))
        if given[name].dtype != vectors.dtype:
            raise InvalidTypeError(
                f"{vectors_name} and {name} must have one dtype, got {vectors.dtype} and "
                f"{given[name].dtype}"
            )


@declare(outputs=_INPUT_NAMES, i_args=["workers", "negatives"], b_args=["is_inference", "precise"])
def skipgram(
    target: _Integers,
    ng_starter: _Integers,
    indices: _Integers,
    codes: _Integers,
    syn0: _Floats,
    syn1: _Floats,
    syn1_neg: _Floats,
    exp_table: _Floats,
    neg_table: _Floats,
    alpha: _Floats,
    random_value: _Integers,
    inference_vector: _Floats,
    *,
    workers: int = 1,
    negatives: int = 0,
    is_inference: bool = False,
    precise: bool = False,
) -> tuple[Spec, ...]:
    """A word2vec training step, which returns all of its inputs with their updated values.

    Pass an empty array for an input that is not used. The vector `syn0[target]` is trained, at the
    learning rate `alpha`, against these rows, which are trained too:

    - The nodes `syn1[indices]` of the hierarchical softmax's tree, with labels `1 - codes`. An
      index outside `syn0` is padding.
    - If `negatives` is above 0, `syn1_neg[ng_starter]` with label 1, and that many rows with label
      0. word2vec's generator, started at `random_value`, picks their numbers from `neg_table`.

    `exp_table` tabulates the sigmoid over [-6, 6). An `inference_vector` is trained in place of
    `syn0[target]`, and then no row changes.

    If `alpha` is a vector, the call is a batch of steps that run in order. `target`, `ng_starter`,
    `indices`, `codes` and `random_value` then have a leading batch axis, and `inference_vector` is
    unused. Pass the inputs as `out` to train in place. `workers`, `is_inference` and `precise`
    change nothing.
    """
    inputs = target, ng_starter, indices, codes, syn0, syn1, syn1_neg, exp_table, neg_table
    given = dict(zip(_INPUT_NAMES, (*inputs, alpha, random_value, inference_vector), strict=True))
    if negatives < 0:
        raise InvalidValueError(f"negatives must not be negative, got {negatives}")
    if negatives > _MAX_NEGATIVES:
        raise InvalidValueError(f"negatives must be at most {_MAX_NEGATIVES}, got {negatives}")
    if alpha.shape is not None and len(alpha.shape) > 1:
        shown = format_shape(alpha.shape)
        raise InvalidValueError(f"alpha must be a scalar or a vector, got shape {shown}")
    if _is_known_empty(alpha):
        if any(map(_is_known_nonempty, (target, ng_starter, indices, inference_vector))):
            raise InvalidValueError("alpha is needed, and so must not be empty")
    elif alpha.shape is not None:
        _require_step_inputs(given, alpha.shape, negatives)
    return tuple(given.values())


@skipgram.check
def _check_skipgram(*inputs: Array, negatives: int, xp: Any, **_: Any) -> None:
    target, ng_starter, indices, codes, syn0, syn1, syn1_neg = inputs[:7]
    table, alpha, vector = inputs[8], inputs[9], inputs[11]
    if alpha.size == 0:
        return
    lengths = [len(each) if each.size and each.ndim else 0 for each in (syn0, syn1, syn1_neg)]
    words = lengths[0] or max(lengths)
    if alpha.ndim or not vector.size:
        require_in_range(xp, "target", target, words)
    if indices.size:
        nodes = as_int64(indices, xp)
        padding = (nodes < 0) | (nodes >= words)
        rule = f"a row of syn1, or outside [0, {words}) as padding"
        require_all(xp, "indices", indices, padding | (nodes < len(syn1)), rule)
        require_all(xp, "codes", codes, padding | (codes == 0) | (codes == 1), "0 or 1")
    if negatives:
        if len(syn1_neg) < words:
            raise InvalidValueError(f"syn1_neg must have {words} rows, got {len(syn1_neg)}")
        require_in_range(xp, "ng_starter", ng_starter, words)
        # The kernels replace an out-of-range entry of neg_table by a word other than word 0, which
        # is impossible if there is only one word.
        if words == 1:
            require_all(xp, "neg_table", table, (table >= 0) & (table < 1), "in [0, 1)")
