"""The public interface to graphs: Graph, GraphBuilder, `load` and `grad`."""

import reprlib
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal, TypeAlias

from sdops.core.arrays import Array
from sdops.core.caching import cached_property
from sdops.core.errors import InvalidTypeError, InvalidValueError, internal_errors, raise_within
from sdops.core.files import PathLike, as_path, atomic_writer
from sdops.core.spec import Size, Spec
from sdops.core.subgraph import Subgraph
from sdops.executor.profile import Profile, Profiler
from sdops.executor.session import Session
from sdops.graph import file
from sdops.graph.builder import GraphTensor
from sdops.graph.calls import CallingBuilder
from sdops.graph.dataflow import Dataflow
from sdops.graph.gradients import differentiate
from sdops.graph.nested_weights import lift_nested_weights
from sdops.graph.weights import find_weights, replace_weights, weight_values
from sdops.importers import read_model
from sdops.importers.common.sources import ModelSource
from sdops.registry.arguments import as_seed


class Graph:
    """A graph of ops, from `load` or a GraphBuilder. Several threads may run it at once."""

    def __init__(self, dataflow: Dataflow, initializer: Dataflow | None = None) -> None:
        if not isinstance(dataflow, Dataflow):
            raise InvalidTypeError("a Graph comes from sdops.load or GraphBuilder.build")
        self._session = Session(dataflow, initializer)

    @property
    def inputs(self) -> dict[str, Spec]:
        """The tensors that a run may have to feed, by name."""
        return dict(self._session.inputs)

    @property
    def outputs(self) -> dict[str, Spec | None]:
        """What `run` fetches by default, by name. A Spec that cannot be inferred is None."""
        session = self._session
        return {name: session.spec(ref) for name, ref in session.default_outputs.items()}

    @property
    def weights(self) -> dict[str, Array]:
        """Copies of the arrays that training should change, by name.

        They are a SavedModel's trainable variables, and otherwise the float constants and variables
        that the graph uses as weights.
        """
        return weight_values(self._snapshot())

    def with_weights(self, weights: Mapping[str, Any]) -> "Graph":
        """Returns a graph that has copies of these arrays in place of some or all of its weights.

        Each must have the name, shape and dtype of an entry of `weights`. This graph is unchanged.
        """
        return Graph(replace_weights(self._snapshot(), weights))

    @cached_property
    def _weight_names(self) -> tuple[str, ...]:
        with internal_errors():
            return find_weights(self._session.dataflow)

    def _snapshot(self) -> Dataflow:
        """Returns the graph with its variables' current values, and its set of weights settled."""
        return replace(self._session.snapshot(), weights=self._weight_names, possible_weights=())

    @property
    def _subgraph(self) -> Subgraph:
        """The graph wrapped so that it can be the argument of an op, such as a loop's body."""
        return self._session.as_argument

    def run(
        self,
        feeds: Mapping[str, Any] | None = None,
        outputs: str | Iterable[str] | None = None,
        *,
        device: str | None = None,
        seed: int | None = None,
        optimize: bool = True,
    ) -> dict[str, Any]:
        """Computes `outputs`, and returns them in a dict keyed by the names as they were given.

        Any tensor can be fed or fetched, as "node" or "node:1", and only the nodes in between run.
        `seed` fixes every random node that has no seed of its own. `device` is "cpu" or "cuda", by
        default "cuda" if a feed is on the GPU; the results are that platform's arrays. With
        `optimize=False`, every node runs as it is written.
        """
        return self._run(feeds, outputs, device, seed, optimize)

    def profile(
        self,
        feeds: Mapping[str, Any] | None = None,
        outputs: str | Iterable[str] | None = None,
        *,
        device: str | None = None,
        seed: int | None = None,
        optimize: bool = True,
    ) -> Profile:
        """Runs the graph once, and returns the results with each node's time, memory and helper."""
        profiler = Profiler()
        return Profile(
            self._run(feeds, outputs, device, seed, optimize, profiler), profiler.records
        )

    def _run(
        self,
        feeds: Mapping[str, Any] | None,
        outputs: str | Iterable[str] | None,
        device: str | None,
        seed: int | None,
        optimize: bool,
        step_hook: Any = None,
    ) -> dict[str, Any]:
        """Validates `outputs` and `seed`, and runs the graph. `Plan.run` describes `step_hook`."""
        if isinstance(outputs, str):
            outputs = [outputs]
        elif not (outputs is None or type(outputs) is list or isinstance(outputs, Iterable)):
            raise InvalidTypeError(f"outputs are a list of names, got {outputs!r}")
        try:
            seed = None if seed is None else as_seed(seed)
        except Exception as error:
            raise_within("seed", error)
        feeds = {} if feeds is None else feeds
        return self._session.run(feeds, outputs, device, seed, optimize, step_hook)

    def save(self, path: PathLike) -> None:
        """Writes the graph in sdops's own format, with the current values of its variables.

        The format is the same whatever the file's name. The write is atomic: a failure leaves no
        partial file.
        """
        target = as_path(path)
        if target.suffix.lower() == ".onnx":
            message = f"{target.name!r} will hold a .sdg graph, which only sdops can read"
            warnings.warn(message, stacklevel=2)
        with atomic_writer(target) as stream:
            try:
                dataflow = file.saveable(self._snapshot(), self._session.default_outputs)
                file.write(stream, dataflow)
            except OSError:
                raise  # `atomic_writer` says which file could not be written.
            except Exception as error:
                raise_within(f"saving {str(target)!r}", error)

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph, (self._session.snapshot(),)

    def __repr__(self) -> str:
        dataflow = self._session.dataflow
        return f"<graph of {len(dataflow.nodes)} nodes, with inputs {list(self.inputs)}>"


class GraphBuilder:
    """Builds a graph. Shapes are inferred, and errors raised, as each node is added.

    Its tensors have NumPy's operators and basic indexing, but `==` and `!=` compare identity.
    """

    def __init__(self) -> None:
        self._builder = CallingBuilder()

    def input(
        self,
        name: str,
        shape: Iterable[Size] | None,
        dtype: Any = "float32",
        *,
        kind: Literal["array", "list", "variable"] = "array",
    ) -> GraphTensor:
        """Adds a tensor that a run must feed. None is an unknown size, or an unknown rank.

        With `kind`, the input is a list of such arrays, or a variable passed to a nested graph.
        """
        return self._builder.add_input(name, shape, dtype, kind)

    def constant(self, value: Any, dtype: Any = None, *, name: str | None = None) -> GraphTensor:
        """Adds a constant that holds a copy of an array."""
        return self._builder.add_constant(value, dtype, name)

    def variable(self, value: Any, dtype: Any = None, *, name: str | None = None) -> GraphTensor:
        """Adds a variable that starts as a copy of an array, and keeps its value between runs."""
        return self._builder.add_variable(value, dtype, name)

    def op(
        self,
        op: str,
        /,
        *inputs: Any,
        name: str | None = None,
        after: Iterable[GraphTensor | str] = (),
        stream: str = "",
        **arguments: Any,
    ) -> Any:
        """Adds a call of an op, written as for `execute`. Returns its tensor, or a tuple of them.

        Inputs that are not tensors become constants. The node runs after the nodes in `after`.
        Random nodes that name the same `stream` share a seed, as `dropout` and `dropout_bp` must.
        """
        return self._builder(op, *inputs, name=name, after=after, stream=stream, **arguments)

    def call(
        self,
        graph: Graph,
        feeds: Mapping[str, Any] | None = None,
        outputs: str | Iterable[str] | None = None,
    ) -> dict[str, Any]:
        """Adds the nodes of another graph, and returns its output tensors by name.

        `feeds` and `outputs` are as for `Graph.run`, but a feed may be a tensor of this builder.
        The graph's weights and variables keep their names unless those are taken, and all the calls
        of one graph share them.
        """
        if not isinstance(graph, Graph):
            raise InvalidTypeError(f"call takes a Graph, got {type(graph).__name__}")
        if not isinstance(feeds, Mapping | None):
            raise InvalidTypeError(
                f"feeds are a dict from name to tensor, got {type(feeds).__name__}; "
                f"the inputs are {list(graph.inputs)}"
            )
        dataflow = graph._snapshot()
        if outputs is None:
            fetched = graph._session.default_outputs
        else:
            fetched = {name: dataflow.resolve(name) for name in _names("outputs", outputs)}
        try:
            return self._builder.call(graph, dataflow, feeds or {}, fetched, outputs is None)
        except Exception as error:
            raise_within("the called graph", error)

    def build(
        self, outputs: GraphTensor | Iterable[GraphTensor] | Mapping[str, GraphTensor] = ()
    ) -> Graph:
        """Returns the graph so far. A run fetches `outputs` by default; a dict renames them."""
        return Graph(lift_nested_weights(self._builder.dataflow(outputs)))


def load(path: ModelSource, *, signature: str | None = None) -> Graph:
    """Reads a TensorFlow GraphDef, SavedModel or .meta file, an ONNX model or an sdops graph.

    `path` may also be bytes, a binary file object, a ModelProto or a GraphDef. The format is
    detected from the contents. For a SavedModel, `signature` chooses a signature other than the
    default one; inputs and outputs have the names that the signature gives them.
    """
    model = read_model(path, signature)
    dataflow = model.dataflow
    if dataflow.possible_weights is None:  # The file says nothing of its weights.
        dataflow = lift_nested_weights(dataflow)
    graph = Graph(dataflow, model.initializer)
    if model.after_initializer is None:
        return graph
    return Graph(model.after_initializer(graph._session.snapshot()))


_Names: TypeAlias = str | GraphTensor | Iterable[str | GraphTensor]


def grad(
    graph: Graph,
    output: _Names | None = None,
    wrt: _Names | None = None,
    *,
    upstream: str | Iterable[str] | None = None,
    prefix: str = "grad/",
) -> Graph:
    """Returns a graph that computes `output` and its gradients.

    The gradient with respect to "w" is named `prefix` + "w", which by default is "grad/w". `output`
    defaults to the graph's only output. `wrt` names float inputs, variables, constants or other
    tensors, by default the float inputs and variables that `output` is computed from. A pattern
    such as "dense/*" selects the matching names among the float inputs and the weights that
    `output` is computed from. To train a model, pass `graph.weights`.

    An output that is not a scalar is summed, and several outputs are added together. `upstream`
    gives a name for each output. The new graph then has an input of each name, which weights that
    output's elements in the sum.
    """
    if not isinstance(graph, Graph):
        raise InvalidTypeError(f"grad takes a Graph, got {type(graph).__name__}")
    if not isinstance(prefix, str):
        raise InvalidTypeError(f"prefix is a string, got {prefix!r}")
    dataflow, outputs = graph._snapshot(), graph._session.default_outputs
    if output is not None:
        outputs = {name: dataflow.resolve(name) for name in _names("output", output)}
    elif len(outputs) != 1:
        raise InvalidValueError(f"name the output to differentiate; the graph has {list(outputs)}")
    targets = None if wrt is None else _names("wrt", wrt)
    weights = None if upstream is None else _names("upstream", upstream)
    return Graph(differentiate(dataflow, outputs, targets, weights, prefix))


def _names(role: str, given: _Names) -> list[str]:
    """Returns one or several names or tensors as a list of names. Errors mention `role`."""
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    names = [each.name if isinstance(each, GraphTensor) else each for each in several]
    if not names or not all(isinstance(each, str) for each in names):
        raise InvalidTypeError(f"{role} is a name or a list of names, got {reprlib.repr(given)}")
    return names
