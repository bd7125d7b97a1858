"""A model: its ports, its shapes and its nodes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from decant import _core
from decant.graph import Node, Operand, Output, Watcher, ancestors, make_node
from decant.ports import HasPorts, Port
from decant.shapes import Dimension, PartialShape


class ModelPort(Port, Operand):
    """A port of a model. It follows the model's changes, and can make some."""

    def __init__(self, model: "Model", is_input: bool, native: _core.Port, index: int) -> None:
        super().__init__(native, index)
        self._model = model
        self._is_input = is_input

    def _described(self) -> _core.Port:
        return self._model._ports(self._is_input)[self.index]

    def _output(self) -> Output:
        return self.node._output()

    @property
    def node(self) -> Node:
        """The Parameter or the Result."""
        model = self._model
        return (model.get_parameters() if self._is_input else model.get_results())[self.index]

    def get_node(self) -> Node:
        return self.node

    @property
    def tensor(self) -> "ModelPort":
        """The port itself, which holds the names."""
        return self

    def get_tensor(self) -> "ModelPort":
        return self

    def set_names(self, names: Iterable[str]) -> None:
        self.node._set_names(0, sorted(names))

    def add_names(self, names: Iterable[str]) -> None:
        self.node._set_names(0, [self.any_name, *sorted({*self.names, *names} - {self.any_name})])


class _Nodes(Watcher):
    """A model's graph as Python objects."""

    def __init__(self, parameters: list[Node], results: list[Node], sinks: list[Node]) -> None:
        super().__init__()
        self.parameters = parameters
        self.results = results
        self.sinks = sinks
        for node in self.in_order():
            node._watchers.add(self)

    @classmethod
    def of(cls, native: _core.Model) -> "_Nodes":
        rows, parameters, results = native.list_nodes()
        nodes: list[Node] = []
        for row in rows:
            operation, name, inputs, names, notes = row.fields()
            node = Node(operation, [Output(nodes[i], output) for i, output in inputs], name)
            node._names = names or node._names
            node._notes = dict(notes)
            nodes.append(node)
        for position, port in zip(
            parameters + results, native.inputs() + native.outputs(), strict=True
        ):
            nodes[position]._names = [[port.name, *port.aliases]]
        sinks = [node for node in nodes if node.type_name == "Assign"]
        return cls([nodes[i] for i in parameters], [nodes[i] for i in results], sinks)

    def in_order(self) -> list[Node]:
        return ancestors([*self.parameters, *self.sinks, *self.results])

    def write_to(self, native: _core.Model) -> None:
        if self.graph_changed:
            native.set_nodes(self._rows())
        for is_input, ports in ((True, self.parameters), (False, self.results)):
            for position, node in enumerate(ports):
                native.describe_port(is_input, position, node._port_names(), str(node.layout))
        self.graph_changed = self.ports_changed = False

    def _rows(self) -> list[_core.Row]:
        positions: dict[Node, int] = {}
        rows: list[_core.Row] = []
        for node in self.in_order():
            if node.type_name == "Parameter" and node not in self.parameters:
                raise _core.Error(
                    f"the results depend on {node}, which is not among the parameters"
                )
            node._infer()
            node._watchers.add(self)
            name = node._port_names()[0] if node._is_port() else node.friendly_name
            inputs = [(positions[source.node], source.index) for source in node._sources]
            positions[node] = len(rows)
            rows.append(
                _core.Row(node._operation, name, inputs, node._names, [*node._notes.items()])
            )
        return rows


def _as_result(end: Operand) -> Node:
    if isinstance(end, Node) and end.type_name == "Result":
        return end
    return make_node("Result", [end._output()], {})


def _listed(items: Any) -> list[Any]:
    return list(items) if isinstance(items, list | tuple | set) else [items]


class Model(HasPorts[ModelPort]):
    """A graph whose weights stay in its files until it is saved or compiled.

    `Model(results, parameters)` builds one from nodes, such as those of `decant.ops`.
    """

    def __init__(
        self,
        results: Operand | Sequence[Operand],
        parameters: Sequence[Node] | None = None,
        name: str = "Model",
    ) -> None:
        ends = [_as_result(end) for end in _listed(results)]
        if parameters is None:
            parameters = [node for node in ancestors(ends) if node.type_name == "Parameter"]
        self._adopt(_core.Model())
        self._handle.describe(name, [])
        self._nodes: _Nodes | None = _Nodes(list(parameters), ends, [])
        self._nodes.graph_changed = self._nodes.ports_changed = True
        self.validate_nodes_and_infer_types()

    @classmethod
    def _of(cls, native: _core.Model) -> "Model":
        model = cls.__new__(cls)
        model._adopt(native)
        return model

    def _adopt(self, native: _core.Model) -> None:
        """Nodes that were handed out before no longer belong to the model."""
        self._handle = native
        self._nodes = None
        self._known_ports: dict[bool, list[_core.Port]] = {}

    @property
    def _native(self) -> _core.Model:
        self.validate_nodes_and_infer_types()
        return self._handle

    def _ports(self, is_input: bool) -> list[_core.Port]:
        native = self._native
        if is_input not in self._known_ports:
            self._known_ports[is_input] = native.inputs() if is_input else native.outputs()
        return self._known_ports[is_input]

    def _graph(self) -> _Nodes:
        self._nodes = self._nodes or _Nodes.of(self._handle)
        return self._nodes

    def validate_nodes_and_infer_types(self) -> None:
        """Takes in the changes made to its nodes. Any other use of the model does so too."""
        if self._nodes and self._nodes.ports_changed:
            self._known_ports.clear()
            self._nodes.write_to(self._handle)

    @property
    def inputs(self) -> list[ModelPort]:
        return [ModelPort(self, True, port, i) for i, port in enumerate(self._ports(True))]

    @property
    def outputs(self) -> list[ModelPort]:
        return [ModelPort(self, False, port, i) for i, port in enumerate(self._ports(False))]

    def is_dynamic(self) -> bool:
        return any(port.partial_shape.is_dynamic for port in self.inputs + self.outputs)

    @property
    def name(self) -> str:
        return self._handle.name

    @name.setter
    def name(self, name: str) -> None:
        self._handle.describe(name, self._handle.metadata)

    friendly_name = name

    def get_friendly_name(self) -> str:
        return self.name

    def set_friendly_name(self, name: str) -> None:
        self.name = name

    @property
    def rt_info(self) -> dict[str, str]:
        """A copy of the model's notes. Nested keys are joined by slashes."""
        return dict(self._handle.metadata)

    def set_rt_info(self, value: object, path: str | Sequence[str]) -> None:
        notes = self.rt_info | {"/".join(_listed(path)): str(value)}
        self._handle.describe(self.name, list(notes.items()))

    def reshape(self, shapes: Any) -> None:
        """Takes a dict from an input's name, position or port to a shape, or one input's shape.

        Sizes that the exporter wrote into constants are rewritten where that is provably right.
        Otherwise the error names the node in the way, and the model stays as it was.
        """
        wanted = [port.partial_shape for port in self.inputs]
        for key, shape in shapes.items() if isinstance(shapes, Mapping) else [(None, shapes)]:
            wanted[self.input(key).index] = PartialShape(shape)
        self._native.reshape([shape._text for shape in wanted])
        self._adopt(self._handle)

    def add_outputs(self, tensors: Any) -> list[ModelPort]:
        """Makes inner tensors further outputs. Each is a name, a node or a node's output."""
        positions = []
        for tensor in _listed(tensors):
            if isinstance(tensor, str):
                positions.append(self._native.add_output(tensor))
                self._adopt(self._handle)
                continue
            nodes = self._graph()
            positions.append(len(nodes.results))
            nodes.results.append(_as_result(tensor))
            nodes.graph_changed = nodes.ports_changed = True
        return [self.outputs[position] for position in positions]

    def get_ordered_ops(self) -> list[Node]:
        """The nodes, in an order in which they can run. Those in sub-graphs are not among them."""
        self.validate_nodes_and_infer_types()
        return self._graph().in_order()

    get_ops = get_ordered_ops

    def get_parameters(self) -> list[Node]:
        return list(self._graph().parameters)

    def get_results(self) -> list[Node]:
        return list(self._graph().results)

    def clone(self) -> "Model":
        return Model._of(self._native.clone())

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the weights, and needs none of the model's files."""
        return Model._of, (self._native,)

    def to_text(self) -> str:
        """The graph in Decant's text form, with every weight."""
        return self._native.to_text()


def set_batch(model: Model, batch_size: int | Dimension = -1) -> None:
    """Sets each input's axis N, or its first if it has no layout."""
    model._native.set_batch(Dimension(batch_size)._text)
    model._adopt(model._handle)


def get_batch(model: Model) -> Dimension:
    """The size of the axis N, on which all inputs that have one must agree."""
    named = [port for port in model.inputs if port.layout.has_name("N")]
    sizes = {port.partial_shape[port.layout.get_index_by_name("N")] for port in named}
    if len(sizes) != 1:
        raise _core.Error(f"the layouts of {model} do not give one batch size")
    batch: Dimension = sizes.pop()
    return batch
