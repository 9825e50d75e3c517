import math

import numpy as np

from tests.ops.case import Call, Case, Maker

NAMES = "target ng_starter indices codes syn0 syn1 syn1_neg exp_table neg_table alpha random_value"
NAMES = (*NAMES.split(), "inference_vector")
WORDS = 9


def skipgram(*inputs, negatives=0, **_):
    results = [each.copy() for each in inputs]
    target, syn0 = results[0], results[4]

    def bag(member, frozen):
        rows = [] if frozen else [syn0[target[member]]]
        return rows, rows

    train(results[1:], bag, negatives)
    return results


def cbow(*inputs, negatives=0, train_words=True, **_):
    results = [each.copy() for each in inputs]
    _, positive, context, *shared, labels, locked, lone = results
    syn0 = results[5]

    def bag(member, frozen):
        words = np.ravel(context[member])
        locks = np.ravel(locked[member]) if locked.size else np.zeros(len(words))
        first = 0 if train_words else len(words) - (labels[member].item() if labels.size else 0)
        trained = [x for x, lock in zip(words[first:], locks[first:], strict=True) if lock != 1]
        return ([syn0[word] for word in each if word >= 0] for each in (words, trained))

    train([positive, *shared, lone], bag, negatives)
    return results


def train(arrays, bag, negatives):
    """Trains in place. `bag` gives the rows that an example averages, and those that it trains."""
    positive, indices, codes, syn0, syn1, syn1_neg, sigmoids, table, alpha, seed, lone = arrays
    frozen = alpha.ndim == 0 and lone.size
    words = len(syn0) or len(syn1_neg)
    for member in np.ndindex(alpha.shape):
        averaged, trained = bag(member, frozen)
        if frozen:
            averaged, trained = [*averaged, lone], [lone]
        v, steps = np.mean(np.array(averaged or [syn0[0] * 0], float), axis=0), []
        for index, code in zip(indices[member], codes[member], strict=True) if codes.size else ():
            steps += [(syn1[index], 1 - int(code), False)] if 0 <= index < words else []
        if negatives:
            steps.append((syn1_neg[positive[member]], 1, True))
            state = int(seed[member])
            for _ in range(negatives):
                state = (state * 25214903917 + 11) % 2**64
                row = table[(state >> 16) % len(table)]
                row = int(row) if 0 <= row < words else state % (words - 1) + 1
                steps += [(syn1_neg[row], 0, True)] if row != positive[member] else []
        change = np.zeros_like(v)
        for row, label, saturates in steps:
            w = row.astype(float)
            if -6 <= (d := v @ w) < 6:
                f = float(sigmoids[math.floor((d + 6) * len(sigmoids) / 12)])
            elif saturates and abs(d) > 6:
                f = d > 0
            else:
                continue
            q = (label - f) * float(alpha[member])
            change += q * w
            row[...] = w if frozen else w + q * v
        for vector in trained:
            vector[...] = vector.astype(float) + change


def call(make, batch=(), width=5, depth=4, negatives=3, reach=1, **replaced):
    """Indices repeat and are padded, and the table of noise words has entries out of range."""
    rng, unused = make.rng, np.empty(0)
    indices = rng.integers(-1, WORDS + 1, (*batch, depth), np.int32)
    codes = np.where(indices < 0, -1, rng.integers(0, 2, indices.shape)).astype(np.int8)
    inputs = [
        *(np.asarray(rng.integers(0, WORDS, batch, np.int32)) for _ in range(2)),
        indices,
        codes,
        *(make(WORDS, width, low=-reach, high=reach) for _ in range(3)),
        make.array(1 / (1 + np.exp(6 - 12 * np.arange(10) / 10))),
        make.array([*range(WORDS), -1, WORDS, np.nan, 2.5]),
        make(*batch, low=0.01, high=0.1),
        np.asarray(rng.integers(-(2**63), 2**63, batch)),
        unused,
    ]
    given = dict(zip(NAMES, inputs, strict=True))
    if not depth:
        given |= dict.fromkeys(["indices", "codes", "syn1"], unused)
    if not negatives:
        given |= dict.fromkeys(["ng_starter", "syn1_neg", "neg_table", "random_value"], unused)
    return Call(*(given | replaced).values(), negatives=negatives)


def samples(make):
    for batch in ((), (1,), (6,)):
        yield call(make, batch)
        yield call(make, batch, depth=0, negatives=20)
        yield call(make, batch, negatives=0, width=70)
    yield call(make, (3,), width=32, reach=3)
    yield call(make, (0,))
    yield call(make, alpha=np.array(0.025), neg_table=np.arange(4.0))
    yield call(make, inference_vector=make(5))
    yield call(make, inference_vector=make(5), target=np.empty(0), syn0=np.empty(0))
    yield call(make, (2,), inference_vector=make(5))
    # Dot products on either edge of the table, and NaN.
    edges = make.array([[6], [-6], [np.nan], [7], [-7], [0], [1], [2], [3]])
    everything = {"indices": np.arange(WORDS), "codes": np.zeros(WORDS, np.int8)}
    tables = {"syn0": make.array([[1]] * WORDS), "syn1": edges, "syn1_neg": edges}
    for positive in (0, 1, 3):
        yield call(make, width=1, ng_starter=np.array(positive), **tables, **everything)


def bag_call(make, batch=(), train_words=True, **replaced):
    """Words of the context repeat, and some are padding or locked."""
    own = {
        "context": make.rng.integers(-2, WORDS, (*batch, 4), np.int32),
        "num_labels": np.asarray(make.rng.integers(0, 5, batch, np.int32)),
        "locked_words": make.rng.integers(-1, 2, (*batch, 4), np.int32),
    }
    context, labels, locked = (replaced.pop(name, default) for name, default in own.items())
    plain = call(make, batch, **replaced)
    target, positive, *shared, lone = plain.inputs
    inputs = target, positive, context, *shared, labels, locked, lone
    return Call(*inputs, **plain.arguments, train_words=train_words)


def bag_samples(make):
    unused = np.empty(0)
    yield bag_call(make, width=70, context=np.array([3, 3, -1, 0]), locked_words=unused)
    yield bag_call(make, (9,), depth=0)
    yield bag_call(make, (9,), train_words=False, negatives=0, target=unused)
    yield bag_call(make, train_words=False, num_labels=np.array([2]))
    yield bag_call(make, (2,), context=np.full((2, 4), -1))
    yield bag_call(make, context=np.array(2), locked_words=np.array(0))
    yield bag_call(make, inference_vector=make(5))
    yield bag_call(make, inference_vector=make(5), context=unused, locked_words=unused)
    yield bag_call(make, (0,))


def wrong_bag(pattern, *options, **replaced):
    return bag_call(Maker("float32"), *options, **replaced), pattern


def wrong(pattern, *options, **replaced):
    return call(Maker("float32"), *options, **replaced), pattern


ONE = np.ones((1, 5), np.float32)
VALID = call(Maker("float32"))
LABELS_ONLY = bag_call(Maker("float32"), (3,), train_words=False)

CASES = [
    Case(
        "skipgram",
        skipgram,
        samples,
        dtypes=("float16", "bfloat16", "float32", "float64"),
        tolerance=2,
        numbered=[(Call(*VALID.inputs, i_args=[4, 3], b_args=[True, True]), VALID)],
        errors=[
            wrong(r"target must be in \[0, 9\), got 9", target=9),
            wrong(r"ng_starter must be in \[0, 9\), got -1", ng_starter=-1),
            wrong("target must be an integer, got float32", target=1.0),
            wrong(r"target must have shape \[2\], got \[3\]", (2,), target=[1, 2, 3]),
            wrong(r"codes must be 0 or 1, got 2 at codes\[1\]", indices=[0, 1], codes=[0, 2]),
            wrong(r"codes must have shape \[2\], got \[1\]", indices=[0, 1], codes=[0]),
            wrong("indices must be a row of syn1.* got 3", indices=[3], codes=[0], syn1=ONE),
            wrong("syn1_neg must have 9 rows, got 1", syn1_neg=ONE),
            wrong(r"syn1 must have shape \[\?, 5\], got \[5, 1\]", syn1=ONE.T),
            wrong("syn0 and syn1 must have one dtype", syn1=np.ones((9, 5))),
            wrong("exp_table is needed", exp_table=[]),
            wrong("neg_table is needed", neg_table=[]),
            wrong("alpha is needed", alpha=[]),
            wrong("alpha must be a scalar or a vector", alpha=ONE),
            wrong("negatives must not be negative", negatives=-1),
            wrong(r"neg_table must be in \[0, 1\)", depth=0, syn0=ONE, target=0, ng_starter=0),
        ],
    ),
    Case(
        "cbow",
        cbow,
        bag_samples,
        dtypes=("float16", "float32", "float64"),
        tolerance=2,
        numbered=[(Call(*LABELS_ONLY.inputs, i_args=[4, 3], b_args=[False, True]), LABELS_ONLY)],
        errors=[
            wrong_bag(r"context must be below 9.* got 9 at context\[1\]", context=[0, 9, 1, 1]),
            wrong_bag("context must be an integer, got float32", context=[0.0] * 4),
            wrong_bag("context is needed", context=[]),
            wrong_bag(r"context must have shape \[2, \?\], got \[2\]", (2,), context=[1, 2]),
            wrong_bag(r"locked_words must have shape \[4\], got \[1\]", locked_words=[0]),
            wrong_bag(r"num_labels must be in \[0, 5\), got 5", train_words=False, num_labels=5),
            wrong_bag(r"num_labels must have shape \[2\]", (2,), train_words=False, num_labels=1),
            wrong_bag(r"syn0 must have shape \[\?, 4\]", inference_vector=ONE[0, :4]),
            wrong_bag(r"ng_starter must be in \[0, 9\), got -1", ng_starter=-1),
        ],
    ),
]
