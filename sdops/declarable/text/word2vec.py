"""The `skipgram` and `cbow` ops, which are the two training steps of word2vec embeddings."""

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
_SKIPGRAM_INPUTS = (
    "target", "ng_starter", "indices", "codes", "syn0", "syn1", "syn1_neg", "exp_table",
    "neg_table", "alpha", "random_value", "inference_vector",
)  # fmt: skip
_CBOW_INPUTS = (
    "target", "ng_starter", "context", "indices", "codes", "syn0", "syn1", "syn1_neg", "exp_table",
    "neg_table", "alpha", "random_value", "num_labels", "locked_words", "inference_vector",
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


def _require_context(given: dict[str, Spec], batch: tuple[int | None, ...]) -> None:
    """Check the inputs of `cbow` that list the context's words and say which are locked."""
    context = given["context"]
    is_one_word = batch == () and not context.shape
    _require_integer_inputs(given, ["context"], context.shape if is_one_word else (*batch, None))
    if _is_known_nonempty(given["locked_words"]):
        _require_integer_inputs(given, ["locked_words"], context.shape)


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
    if "context" not in given:
        _require_integer_inputs(given, [] if inferring else ["target"], batch)
    elif not inferring or _is_known_nonempty(given["context"]):
        _require_context(given, batch)
        tables += ["syn0"] if inferring else []
    has_tree = _is_known_nonempty(given["indices"]) or _is_known_nonempty(given["codes"])
    if has_tree:
        _require_integer_inputs(given, ["indices"], (*batch, None))
        _require_integer_inputs(given, ["codes"], given["indices"].shape)
        tables.append("syn1")
    if negatives:
        _require_integer_inputs(given, ["ng_starter", "random_value"], batch)
        _require_nonempty_shape("neg_table", given["neg_table"], (None,))
        tables.append("syn1_neg")
    for name in [*tables, "exp_table"] if has_tree or negatives else tables:
        width = () if name == "exp_table" else (vectors.shape[-1] if vectors.shape else None,)
        _require_nonempty_shape(name, given[name], (None, *width))
        if given[name].dtype != vectors.dtype:
            raise InvalidTypeError(
                f"{vectors_name} and {name} must have one dtype, got {vectors.dtype} and "
                f"{given[name].dtype}"
            )


def _step_outputs(given: dict[str, Spec], source: str, negatives: int) -> tuple[Spec, ...]:
    """Checks a call and returns its outputs. `source` names the input with the words to train."""
    alpha = given["alpha"]
    if negatives < 0:
        raise InvalidValueError(f"negatives must not be negative, got {negatives}")
    if negatives > _MAX_NEGATIVES:
        raise InvalidValueError(f"negatives must be at most {_MAX_NEGATIVES}, got {negatives}")
    if alpha.shape is not None and len(alpha.shape) > 1:
        shown = format_shape(alpha.shape)
        raise InvalidValueError(f"alpha must be a scalar or a vector, got shape {shown}")
    if _is_known_empty(alpha):
        examples = source, "ng_starter", "indices", "inference_vector"
        if any(_is_known_nonempty(given[name]) for name in examples):
            raise InvalidValueError("alpha is needed, and so must not be empty")
    elif alpha.shape is not None:
        _require_step_inputs(given, alpha.shape, negatives)
    return tuple(given.values())


@declare(
    outputs=_SKIPGRAM_INPUTS, i_args=["workers", "negatives"], b_args=["is_inference", "precise"]
)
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
    given = dict(
        zip(_SKIPGRAM_INPUTS, (*inputs, alpha, random_value, inference_vector), strict=True)
    )
    return _step_outputs(given, "target", negatives)


@declare(
    outputs=_CBOW_INPUTS, i_args=["workers", "negatives"], b_args=["train_words", "is_inference"]
)
def cbow(
    target: _Integers,
    ng_starter: _Integers,
    context: _Integers,
    indices: _Integers,
    codes: _Integers,
    syn0: _Floats,
    syn1: _Floats,
    syn1_neg: _Floats,
    exp_table: _Floats,
    neg_table: _Floats,
    alpha: _Floats,
    random_value: _Integers,
    num_labels: _Integers,
    locked_words: _Integers,
    inference_vector: _Floats,
    *,
    workers: int = 1,
    negatives: int = 0,
    train_words: bool = True,
    is_inference: bool = False,
) -> tuple[Spec, ...]:
    """A word2vec training step on a bag of words, which returns all of its inputs, updated.

    It is `skipgram` with the mean of the rows `syn0[context]` in place of `syn0[target]`. A
    negative entry of `context` is padding. The mean's whole change is added to each of those rows,
    except where `locked_words`, which is empty or has the shape of `context`, is 1. Without
    `train_words`, only the last `num_labels` entries of `context` are trained.

    An `inference_vector` joins the mean and is trained, and then no row changes.

    In a batch, `context`, `locked_words` and `num_labels` have a leading batch axis too. `target`,
    `workers` and `is_inference` change nothing.
    """
    inputs = target, ng_starter, context, indices, codes, syn0, syn1, syn1_neg, exp_table, neg_table
    others = alpha, random_value, num_labels, locked_words, inference_vector
    given = dict(zip(_CBOW_INPUTS, (*inputs, *others), strict=True))
    outputs = _step_outputs(given, "context", negatives)
    if not train_words and _is_known_nonempty(num_labels) and _is_known_nonempty(alpha):
        is_single = alpha.shape == () and shapes.element_count(num_labels.shape) == 1
        _require_integer_inputs(given, ["num_labels"], None if is_single else alpha.shape)
    return outputs


@skipgram.check
def _check_skipgram(*inputs: Array, negatives: int, xp: Any, **_: Any) -> None:
    given = dict(zip(_SKIPGRAM_INPUTS, inputs, strict=True))
    if given["alpha"].size:
        if given["alpha"].ndim or not given["inference_vector"].size:
            require_in_range(xp, "target", given["target"], _vocabulary_size(given))
        _check_predicted_rows(given, negatives, xp)


@cbow.check
def _check_cbow(*inputs: Array, negatives: int, train_words: bool, xp: Any, **_: Any) -> None:
    given = dict(zip(_CBOW_INPUTS, inputs, strict=True))
    context, labels, examples = given["context"], given["num_labels"], given["alpha"].size
    if examples:
        if context.size:
            words = _vocabulary_size(given)
            is_valid = context.astype(dtypes.FLOAT64) < words
            require_all(xp, "context", context, is_valid, f"below {words}, or negative as padding")
        if not train_words and labels.size:
            require_in_range(xp, "num_labels", labels, context.size // examples + 1)
        _check_predicted_rows(given, negatives, xp)


def _vocabulary_size(given: dict[str, Array]) -> int:
    tables = given["syn0"], given["syn1"], given["syn1_neg"]
    lengths = [len(each) if each.size and each.ndim else 0 for each in tables]
    return lengths[0] or max(lengths)


def _check_predicted_rows(given: dict[str, Array], negatives: int, xp: Any) -> None:
    """Raises unless the tree's nodes and the negative samples are rows of their tables."""
    names = "ng_starter", "indices", "codes", "syn1", "syn1_neg", "neg_table"
    ng_starter, indices, codes, syn1, syn1_neg, table = (given[name] for name in names)
    words = _vocabulary_size(given)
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
