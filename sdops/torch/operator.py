"""The operator `sdops::execute`, by which PyTorch's tracers and compilers see a call.

Its first argument is the function as JSON, so a traced graph holds all that it needs. The
function's symbolic integers are passed beside it.
"""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch

from sdops.bridging.derivatives import Derivative, Pullback, Pushforward
from sdops.bridging.functions import DECODERS, ArrayFunction, OpCall
from sdops.core.errors import raise_within
from sdops.registry.catalog import find_op
from sdops.registry.op import Revision
from sdops.torch import shapes
from sdops.torch.tensors import TORCH_DTYPES, run

_DERIVATIVES = {each.__name__: each for each in (Pullback, Pushforward)}


def call_operator(function: ArrayFunction, device: Any, tensors: Sequence[Any]) -> list[Any]:
    """Returns the function's results, through PyTorch's dispatcher."""
    sizes: list[Any] = []

    def encode_size(size: Any) -> Any:
        sizes.append(size)
        return {"$size": len(sizes) - 1}

    text = function.as_json(encode_size)
    return list(torch.ops.sdops.execute.default(text, list(tensors), sizes, device))


def decode(text: str, sizes: Sequence[Any]) -> ArrayFunction:
    """Returns the function that the operator's arguments describe."""
    decoders = {**DECODERS, "$size": sizes.__getitem__}

    def decode_value(fields: dict[str, Any]) -> Any:
        tag = next(iter(fields), None)
        return decoders[tag](fields[tag]) if tag in decoders else fields

    def build(kind: str, *fields: Any) -> ArrayFunction:
        if kind in _DERIVATIVES:
            of, count, inputs, outputs = fields
            return _DERIVATIVES[kind](build(*of), count, tuple(inputs), tuple(outputs))
        key, inputs, keyword_inputs, arguments, has_seed = fields
        op = find_op(key)
        return OpCall(op, op.binder.bind(inputs, keyword_inputs | arguments), has_seed)

    return build(*json.loads(text, object_hook=decode_value))


@lru_cache(maxsize=1024)
def _decode_once(text: str, sizes: tuple[int, ...], revision: int) -> ArrayFunction:
    return decode(text, sizes)


def _kernel(text: str, tensors: list[Any], sizes: list[int], device: Any) -> list[Any]:
    function = _decode_once(text, tuple(sizes), Revision.number)
    # The dispatcher looks only at tensors, so it does not know of a call that asks for `meta`.
    return (empty_results if device.type == "meta" else run)(function, device, tensors)


def empty_results(function: ArrayFunction, device: Any, tensors: Sequence[Any]) -> list[Any]:
    """Returns uninitialised tensors of the shapes and dtypes of the function's results."""
    try:
        if isinstance(function, Derivative):
            specs = list(map(shapes.spec_of, tensors))
            # Each result has the very Spec of the operand that it is shaped like.
            by_id = {id(spec): x for spec, x in zip(specs, tensors, strict=True)}
            like = [by_id[id(spec)] for spec in function.infer(specs)]
            return [torch.empty(x.shape, dtype=x.dtype, device=device) for x in like]
        found = shapes.infer(function.root, tensors)
        return [torch.empty(shape, dtype=TORCH_DTYPES[x], device=device) for shape, x in found]
    except Exception as error:
        raise_within(repr(function), error)


def _fake(text: str, tensors: list[Any], sizes: list[Any], device: Any) -> list[Any]:
    return empty_results(decode(text, sizes), device, tensors)


LIBRARY = torch.library.Library("sdops", "DEF")
# An op may read its inputs on the host, which a CUDA graph cannot replay.
LIBRARY.define(
    "execute(str function, Tensor[] tensors, SymInt[] sizes, Device device) -> Tensor[]",
    tags=(torch.Tag.cudagraph_unsafe, torch.Tag.flexible_layout, torch.Tag.pt2_compliant_tag),
)
LIBRARY.impl("execute", torch.compiler.disable(_kernel), "CompositeExplicitAutograd")
torch.library.register_fake("sdops::execute", _fake, lib=LIBRARY)
