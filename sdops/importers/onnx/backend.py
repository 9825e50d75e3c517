"""The `onnx.backend` interface, through which ONNX's own tools and tests run models on sdops."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import onnx
from onnx import helper
from onnx.backend.base import BackendRep, namedtupledict

from sdops.core.arrays import as_array
from sdops.core.containers import ArrayList
from sdops.core.errors import IgnoreBadInput, InvalidTypeError, InvalidValueError
from sdops.core.gpu import to_host
from sdops.core.spec import Spec
from sdops.graph.pruning import extract
from sdops.graph.support import is_supported, with_nested
from sdops.importers.onnx.tensors import write_type
from sdops.importers.onnx.translator import translate_model
from sdops.models import Graph
from sdops.registry.platforms import find_platform

_DEVICES = {"CPU": "cpu", "CPU:0": "cpu", "CUDA": "cuda", "CUDA:0": "cuda"}


class PreparedModel(BackendRep):
    """An imported model that is ready to run. `graph` is what `sdops.load` would return."""

    def __init__(self, model: onnx.ModelProto, device: str) -> None:
        _require_model(model)
        self._device = _platform_name(device)
        self.graph = Graph(translate_model(model))
        defaults = {each.name for each in model.graph.initializer}
        self._every_input = [each.name for each in model.graph.input]
        self._needed_inputs = [name for name in self._every_input if name not in defaults]
        self._outputs = [each.name for each in model.graph.output]
        self._results = namedtupledict("Outputs", self._outputs)

    def run(self, inputs: Any, *, seed: int | None = None, **_: Any) -> tuple[Any, ...]:
        """Runs the model, and returns NumPy outputs in a tuple that can also be indexed by name.

        `inputs` is a dict, one array, or a list in the order of the model's inputs. A list has
        either all the inputs, or only those that have no initializer.
        """
        if not isinstance(inputs, Mapping):
            arrays = inputs if isinstance(inputs, list | tuple) else [inputs]
            has_every_input = len(arrays) == len(self._every_input)
            names = self._every_input if has_every_input else self._needed_inputs
            if len(arrays) != len(names):
                raise InvalidValueError(f"the model takes {names}, got {len(arrays)} inputs")
            inputs = dict(zip(names, arrays, strict=True))
        results = self.graph.run(inputs, self._outputs, device=self._device, seed=seed)
        return self._results(*(_on_host(results[name]) for name in self._outputs))


def _require_model(model: Any) -> None:
    if not isinstance(model, onnx.ModelProto):
        raise InvalidTypeError(f"expected an onnx.ModelProto, got {type(model).__name__}")


def _on_host(value: Any) -> Any:
    """Returns an array, or each array of a list, as a NumPy array. A dict is unchanged."""
    if isinstance(value, list):
        return list(map(_on_host, value))
    return value if isinstance(value, dict) else to_host(value)


def _platform_name(device: str) -> str:
    """Returns sdops's name for an ONNX device name. Raises if the device is unavailable."""
    name = _DEVICES.get(str(device).upper(), device)
    find_platform(name, ())
    return name


# ONNX's test runner asks once for each case, and finding out why a GPU is missing takes long.
@cache
def supports_device(device: str) -> bool:
    """True if `device`, such as "CPU" or "CUDA", is available on this machine."""
    with IgnoreBadInput():
        _platform_name(device)
        return True
    return False


def is_compatible(model: onnx.ModelProto, device: str = "CPU", **_: Any) -> bool:
    """True if the device is available and every node that the outputs need is supported."""
    _require_model(model)
    dataflow = None
    with IgnoreBadInput():
        dataflow = translate_model(model)
    if dataflow is None:
        return False
    needed = extract(dataflow, dataflow.outputs)
    return supports_device(device) and all(
        is_supported(x) for _, x in with_nested(needed, needed.nodes)
    )


def prepare(model: onnx.ModelProto, device: str = "CPU", **_: Any) -> PreparedModel:
    """Imports a model once, so that it can be run many times."""
    return PreparedModel(model, device)


def run_model(
    model: onnx.ModelProto, inputs: Any, device: str = "CPU", **options: Any
) -> tuple[Any, ...]:
    """Imports a model, runs it once and returns its outputs."""
    return prepare(model, device).run(inputs, **options)


def run_node(
    node: onnx.NodeProto,
    inputs: Sequence[Any] | Mapping[str, Any],
    device: str = "CPU",
    outputs_info: Any = None,
    *,
    opset_version: int | None = None,
    **options: Any,
) -> tuple[Any, ...]:
    """Runs one node and returns its outputs.

    `opset_version` defaults to the newest opset. `outputs_info` is part of ONNX's interface, and is
    ignored.
    """
    if not isinstance(inputs, Mapping):
        names = [name for name in node.input if name]
        if len(inputs) != len(names):
            raise InvalidValueError(f"the node takes {names}, got {len(inputs)} inputs")
        inputs = dict(zip(names, inputs, strict=True))
    declared = [helper.make_value_info(name, write_type(_spec(x))) for name, x in inputs.items()]
    outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
    opsets = {node.domain: 1, "": onnx.defs.onnx_opset_version()}
    if opset_version is not None:
        opsets[""] = opset_version
    model = helper.make_model(
        helper.make_graph([node], "node", declared, outputs),
        opset_imports=[helper.make_opsetid(*each) for each in opsets.items()],
    )
    return run_model(model, inputs, device, **options)


def _spec(value: Any) -> Spec:
    """Returns the Spec of an input. A list that holds non-scalar arrays is an ONNX sequence."""
    is_list = isinstance(value, list) and any(getattr(each, "ndim", 0) for each in value)
    return Spec.of(ArrayList.of(value) if is_list else as_array(value))
