"""Each trial damages something valid, as its `rng` says, and uses it in the current folder."""

import contextlib
import io
import pickle
import shutil
import zipfile
from functools import cache, partial
from pathlib import Path

import numpy as np
from google.protobuf import text_format

import sdops
from sdops import cli
from sdops.core.schemas import message_class
from sdops.core.values import read_value
from sdops.executor import steps
from sdops.helpers.cpu import workload
from sdops.importers.tensorflow import sorted_table
from sdops.registry.catalog import find_op
from sdops.registry.dispatch import unpack
from tests.executor.support import replayed_only_to_fail
from tests.graph.rewriting import edited
from tests.robustness import damage, operands

_SCHEMAS = {
    "graph_def": "tensorflow.GraphDef",
    "saved_model": "tensorflow.SavedModel",
    "meta": "tensorflow.MetaGraphDef",
}
_VAST_SIZES = (2**31, 2**40, 2**63 - 1, 2**70)


@cache
def _cases():
    from tests.ops.cases import ALL_CASES  # Slow to import, and most trials do without.

    return ALL_CASES


@cache
def _samples(at):
    from tests.ops.test_cases import samples

    return samples(_cases()[at])


@cache
def _corpus():
    return pickle.loads(Path("../corpus.pickle").read_bytes())


def _damaged_call(rng, positions):
    at = rng.choice(positions)
    op = _cases()[at].op
    defaults = {each.name: read_value(each.default) for each in sdops.describe(op).arguments}
    return op, damage.damaged_call(rng, rng.choice(_samples(at)), defaults)


def op_call(rng):
    op, call = _damaged_call(rng, range(len(_cases())))
    yield op, call.inputs, call.arguments
    if rng.random() < 0.9:
        sdops.execute(op, *call.inputs, **call.arguments)
        return
    call = call.map(lambda x: sdops.Spec([rng.choice((n, None)) for n in x.shape], x.dtype))
    sdops.infer(op, *call.inputs, **call.arguments)


def _partly_known(rng, value):
    """A Spec of the value, from which its contents, some sizes or its rank may be missing."""
    spec = sdops.Spec.of(value)
    if spec.kind != "array" or (choice := rng.random()) < 0.3:
        return spec
    if choice > 0.8:
        return sdops.Spec(None, spec.dtype)
    forgotten = rng.choice((0, 0.5, 1))
    return sdops.Spec([None if rng.random() < forgotten else n for n in spec.shape], spec.dtype)


def _resized(old, new, spec):
    if spec.kind != "array" or spec.value is not None or spec.shape is None:
        return spec
    return sdops.Spec([new if size == old else size for size in spec.shape], spec.dtype)


def inference(rng):
    """Shape inference for a valid or damaged call, with each input known to a different degree."""
    if rng.random() < 0.3:
        at = rng.randrange(len(_cases()))
        op, call = _cases()[at].op, rng.choice(_samples(at))
    else:
        op, call = _damaged_call(rng, range(len(_cases())))
    yield op, call.inputs, call.arguments
    binder = find_op(op).binder
    with np.errstate(all="ignore"):
        call = binder.convert_inputs(binder.bind(call.inputs, call.arguments))
    for _ in range(8):
        vague = call.map(partial(_partly_known, rng))
        if rng.random() < 0.2:
            vague = vague.map(partial(_resized, rng.randint(1, 4), rng.choice(_VAST_SIZES)))
        with contextlib.suppress(sdops.SdopsError):  # The fuzzer still sees an InternalError.
            sdops.infer(op, *vague.inputs, **vague.keyword_inputs, **vague.arguments)


@cache
def _list_ops():
    return [op for op in sdops.list_ops() if find_op(op).family == "lists"]


def list_inference(rng):
    """Shape inference for an op on lists, with arbitrary inputs of the kinds that it takes."""
    op, inputs = rng.choice(_list_ops()), {}
    for each in sdops.describe(op).inputs:
        shape = [rng.choice((0, 1, 2, 2)) for _ in range(rng.choice((0, 0, 1, 1, 2)))]
        dtype = "int32" if "int32" in each.dtypes else rng.choice(each.dtypes or ["float32"])
        array = np.resize(rng.choices((-2, -1, 0, 1, 2, 3), k=4), shape).astype(dtype)
        spec = _partly_known(rng, array)
        if each.Kind.Name(each.kind) == "LIST":
            spec = sdops.Spec.list_of(spec.shape, dtype, rng.choice((None, 0, 2)))
        if not each.optional or rng.random() < 0.5:
            inputs[each.name] = spec
    yield op, inputs
    sdops.infer(op, **inputs)


@cache
def _with_kernels():
    from sdops.helpers.cpu.staged.lowering import LOWERINGS
    from tests.executor.support import fusable_ops

    ops, fused = [case.op for case in _cases()], fusable_ops()
    return [at for at, op in enumerate(ops) for _ in range(8 * (op in LOWERINGS) + (op in fused))]


def compiled(rng):
    """A damaged call inside a compiled program must end as it does outside one."""
    op, call = _damaged_call(rng, _with_kernels())
    yield op, call.inputs, call.arguments
    builder, feeds = sdops.GraphBuilder(), {}

    def fed(array):
        if array.dtype != "float32" and (array.dtype.kind != "i" or rng.random() < 0.7):
            return array
        feeds[name := f"x{len(feeds)}"] = array
        x = builder.input(name, array.shape, array.dtype)
        return builder.op("maximum", x, x) if array.dtype == "float32" else x

    call = call.map(fed)
    graph = builder.build(unpack(builder.op(op, *call.inputs, **call.arguments)))
    endings, steps._replay_op_by_op = [], replayed_only_to_fail
    for least in (np.inf, 0):
        workload.WORTH_COMPILING = workload.WORTH_STARTING = least
        try:
            results = graph.run(feeds, optimize=least == 0)
            endings.append([(x.shape, x.dtype) for x in results.values()])
        except sdops.SdopsError as error:
            endings.append(MemoryError if isinstance(error, MemoryError) else str(error))
    # The two need different temporaries.
    assert endings[0] == endings[1] or MemoryError in endings, endings


def _parsed(kind, data):
    if kind == "onnx":
        import onnx

        return onnx.ModelProto.FromString(data)
    return message_class(_SCHEMAS[kind]).FromString(data)


def _written(files):
    shutil.rmtree("given", ignore_errors=True)
    for name, data in files.items():
        Path("given", name).parent.mkdir(parents=True, exist_ok=True)
        Path("given", name).write_bytes(data)
    return Path("given", next(iter(files)))


def _use(files, feeds, outputs, rng):
    graph = sdops.load(_written(files))
    assert all(isinstance(name, str) for name in (*graph.inputs, *graph.outputs))
    if rng.random() < 0.1:
        _command("inspect", f"given/{next(iter(files))}", "--dot", "model.dot")
        graph.save("resaved.sdg")
        graph = sdops.load("resaved.sdg")
    elif rng.random() < 0.1:
        graph, outputs = sdops.grad(graph, (outputs or list(graph.outputs))[:1]), None
    graph.run(feeds, outputs, optimize=rng.random() < 0.8)


def _damaged_graph(kind, rng, *, as_text=False):
    files, feeds, outputs = rng.choice(_corpus()[kind])
    name, by_field = next(iter(files)), rng.random() < 0.75
    if kind == "sdg":  # With new checksums, or no damage would get past them.
        with edited(files[name]) as (message, result):
            if by_field:
                damage.damage_message(rng, message)
        data = result.getvalue()
    else:
        message = _parsed(kind, files[name])
        if by_field:
            damage.damage_message(rng, message)
        data = message.SerializeToString(deterministic=True)
    if as_text:
        data = text_format.MessageToString(message).encode()
    if not by_field:
        harm = damage.damaged_text if as_text and rng.random() < 0.5 else damage.damaged_bytes
        data = harm(rng, data)
    yield message if by_field else data, feeds
    _use({**files, name: data}, feeds, outputs, rng)


@cache
def _by_op(kind):
    """The models of one op, in a list for each op, so that every mapping is drawn as often."""
    groups = {}
    for model in _corpus()[kind]:
        message = _parsed(kind, model[0]["model"])
        if kind != "onnx":
            groups.setdefault(message.node[-1].op, []).append(model)
        elif len(nodes := message.graph.node) == 1:
            groups.setdefault(nodes[0].op_type, []).append(model)
    return list(groups.values())


def _damaged_operands(kind, harm, rng):
    files, feeds, outputs = rng.choice(rng.choice(_by_op(kind)))
    message, feeds = _parsed(kind, files["model"]), dict(feeds)
    harm(rng, message, feeds)
    yield message, feeds
    sdops.load(message.SerializeToString()).run(feeds, outputs, optimize=rng.random() < 0.8)


def compiled_graph(rng):
    workload.WORTH_COMPILING = workload.WORTH_STARTING = 0
    steps._replay_op_by_op = replayed_only_to_fail
    return _damaged_graph(rng.choice(("graph_def", "onnx", "sdg")), rng)


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def index_file(entries, harm):
    """A checkpoint's index, whose checksums are right though its blocks are harmed."""

    def block(pairs):
        parts = [b"\0" + _varint(len(key)) + _varint(len(x)) + key + x for key, x in pairs]
        data = harm(b"".join(parts) + bytes(4) + (1).to_bytes(4, "little") + b"\0") or b"\0"
        return data + sorted_table.masked_crc32c(data).to_bytes(4, "little")

    first = block(entries.items())
    index = block([(b"\xff", b"\0" + _varint(len(first) - 5))])
    footer = b"\0\0" + _varint(len(first)) + _varint(len(index) - 5)
    return first + index + footer.ljust(40, b"\0") + sorted_table.MAGIC


def checkpoint(rng):
    files, feeds, outputs = rng.choice(_corpus()["saved_model"] + _corpus()["meta"])
    name = next(name for name in files if name.endswith(".index"))
    entries = sorted_table.read_table(files[name])
    if (choice := rng.random()) < 0.6:
        key = rng.choice(list(entries))
        kind = "tensorflow.BundleEntryProto" if key else "tensorflow.BundleHeaderProto"
        message = message_class(kind).FromString(entries[key])
        damage.damage_message(rng, message)
        data = index_file({**entries, key: message.SerializeToString()}, bytes)
    elif choice < 0.85:
        data = index_file(
            entries, lambda x: damage.damaged_bytes(rng, x) if rng.random() < 0.6 else x
        )
    else:
        name = rng.choice(list(files)[1:])
        data = damage.damaged_bytes(rng, files[name])
    yield name, data
    _use({**files, name: data}, feeds, outputs, rng)


def _command(*words):
    """Not through `main`, which would make a message of any exception."""
    shown = io.StringIO()
    with (
        contextlib.redirect_stdout(shown),
        contextlib.redirect_stderr(shown),
        contextlib.suppress(SystemExit),
    ):
        options = cli.parse(words)
        options.main(options)
    assert shown.getvalue().replace("\n", "").isprintable()


def array_file(rng):
    array = rng.choice((np.eye(3, order="F"), np.arange(5, dtype=">i4"), np.array(True)))
    np.save(buffer := io.BytesIO(), array)
    data, harm_inside = buffer.getvalue(), rng.random() < 0.7
    if harm_inside and rng.random() < 0.5:
        header = damage.damaged_text(rng, data[10:128]) + b"\n"
        data = data[:8] + len(header).to_bytes(2, "little") + header + data[128:]
    elif harm_inside:
        data = damage.damaged_bytes(rng, data)
    if not harm_inside or rng.random() < 0.3:
        method = rng.choice((zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED))
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            archive.writestr(zipfile.ZipInfo("x.npy"), data, method)
        data = buffer.getvalue() if harm_inside else damage.damaged_bytes(rng, buffer.getvalue())
    yield data
    _command("exec", "identity", str(_written({"x.npy": data})))


def command_line(rng):
    files, _, _ = _corpus()["meta"][0]
    model = str(_written(files))
    lines = (
        f"run {model} -i x=[[1,2,3]] -o y:0 --seed 1 --threads 2 --save out.npz --trace t.json",
        f"run {model} -i [[1,2,3]] --device cpu --profile",
        f"inspect {model} --dot model.dot",
        f"convert {model} out.sdg",
        "exec tile [[1,2]] [2,2] --save out.npz",
        "exec cumsum [1.5,2] i_args=[1,0,0]",
        "exec cast [1,2] dtype=float64",
        "ops add --proto",
    )
    words = rng.choice(lines).split()
    at = rng.randrange(1, len(words))
    # Any word may come to be a path to write, so none may lead out of this folder.
    other = rng.choice([*words, *damage.NAMES, *damage.INTEGERS, *damage.FLOATS, "[" * 300])
    harmed = damage.damaged_text(rng, words[at].encode()).decode()
    words[at] = rng.choice((str(other), harmed)).strip().lstrip("./")
    yield words
    _command(*words)


# Each gives a description of what it is about to try, and tries it when it is resumed.
TRIALS = {
    **{kind: partial(_damaged_graph, kind) for kind in (*_SCHEMAS, "onnx", "sdg")},
    "text": partial(_damaged_graph, "graph_def", as_text=True),
    **{
        x.__name__: x
        for x in (checkpoint, array_file, command_line, op_call, compiled, compiled_graph)
    },
    "inference": inference,
    "list_inference": list_inference,
    "onnx_operands": partial(_damaged_operands, "onnx", operands.damage_onnx),
    "graph_def_operands": partial(_damaged_operands, "graph_def", operands.damage_tensorflow),
}
