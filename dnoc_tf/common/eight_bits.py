"""Frozen layers as a LiteRT model whose products run in eight bits, on a CPU.

Weights are rounded once for each output, and activations for each row as they come. The model is
written op by op: `tf.lite.TFLiteConverter` takes a minute for each 100 million weights.
"""

import math
import queue
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import flatbuffers
import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from dnoc_tf.common import files, runtime
from dnoc_tf.common.errors import DnocError

_VERSION = 2
"""Raise it when any `Function` is built differently, so that cached models are made again."""
_MOST_ROWS = 128
"""Each signature keeps room for its largest call, and a decoder has dozens of signatures."""
_MIXED = 32
"""How many channels are mixed before rounding."""
_TYPES = {
    "float32": schema.TensorType.FLOAT32,
    "int32": schema.TensorType.INT32,
    "int8": schema.TensorType.INT8,
}


class Function:
    """One signature of a model. Its tensors are numbers, which its methods take and give."""

    def __init__(self, model: Any, name: str) -> None:
        self._model, self._name, self._mixed = model, name, dict[int, int]()
        self._graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[], name=name)

    def _tensor(self, shape: Sequence[int], **fields: Any) -> int:
        self._graph.tensors.append(schema.TensorT(list(shape), **fields))
        return len(self._graph.tensors) - 1

    def _shape(self, x: int) -> list[int]:
        return list(self._graph.tensors[x].shape)

    def _op(
        self, name: str, inputs: list[int], shape: Sequence[int], kind: str = "", **options: Any
    ) -> int:
        code, result = getattr(schema.BuiltinOperator, name), self._tensor(shape)
        codes = self._model.operatorCodes
        if code not in [each.builtinCode for each in codes]:
            codes.append(schema.OperatorCodeT(min(code, 127), builtinCode=code))
        op = schema.OperatorT([each.builtinCode for each in codes].index(code), inputs, [result])
        if kind:
            op.builtinOptionsType = getattr(schema.BuiltinOptions, f"{kind}Options")
            op.builtinOptions = getattr(schema, f"{kind}OptionsT")(**options)
        self._graph.operators.append(op)
        return result

    def input(self, *shape: int) -> int:
        """A call may give it other sizes than these."""
        self._graph.inputs.append(x := self._tensor(shape))
        return x

    def constant(self, value: Any, dtype: str = "float32", **fields: Any) -> int:
        array = np.ascontiguousarray(value, dtype)
        self._model.buffers.append(schema.BufferT(array.reshape(-1).view(np.uint8)))
        buffer = len(self._model.buffers) - 1
        return self._tensor(array.shape, type=_TYPES[dtype], buffer=buffer, **fields)

    def linear(self, x: int, kernel: np.ndarray, bias: np.ndarray | None = None) -> int:
        """`x @ kernel + bias`, in eight bits, for rows [N, W]."""
        x, kernel = self._rotated(x, kernel)
        scales = np.maximum(abs(kernel).max(0) / 127, 1e-12).astype(np.float32)
        rounding = schema.QuantizationParametersT(scale=scales, zeroPoint=[0] * len(scales))
        weights = self.constant(
            np.rint(kernel / scales).astype(np.int8).T, "int8", quantization=rounding
        )
        inputs = [x, weights, -1 if bias is None else self.constant(bias)]
        options = {"keepNumDims": True, "asymmetricQuantizeInputs": True}
        shape = [*self._shape(x)[:-1], len(scales)]
        return self._op("FULLY_CONNECTED", inputs, shape, "FullyConnected", **options)

    def _rotated(self, x: int, kernel: np.ndarray) -> tuple[int, np.ndarray]:
        """The same product, with each group of channels mixed by a Hadamard matrix.

        A transformer has a few very large channels, which would leave the others only a few of the
        256 levels. Mixing spreads them out (Ashkboos et al. 2024).
        """
        turn, size = np.ones((1, 1), np.float32), math.gcd(_MIXED, len(kernel))
        while len(turn) < size:
            turn = np.block([[turn, turn], [turn, -turn]]) / np.float32(2**0.5)
        if x not in self._mixed:
            inputs = [groups := self.reshape(x, -1, size), self.constant(turn), -1]
            groups = self._op("FULLY_CONNECTED", inputs, self._shape(groups), "FullyConnected")
            self._mixed[x] = self.reshape(groups, -1, len(kernel))
        groups_of_rows = kernel.reshape(-1, size, kernel.shape[1])
        return self._mixed[x], (turn @ groups_of_rows).reshape(kernel.shape)

    def elementwise(self, name: str, *inputs: int) -> int:
        """Such as "ADD" or "LOGISTIC". The result has the shape of the first input."""
        kind = name.title() if len(inputs) > 1 else ""
        return self._op(name, list(inputs), self._shape(inputs[0]), kind)

    def gelu(self, x: int, approximate: bool) -> int:
        return self._op("GELU", [x], self._shape(x), "Gelu", approximate=approximate)

    def softmax(self, x: int) -> int:
        return self._op("SOFTMAX", [x], self._shape(x), "Softmax", beta=1.0)

    def mean(self, x: int) -> int:
        """Along the last axis, which is kept."""
        *others, _ = self._shape(x)
        axis = self.constant([len(others)], "int32")
        return self._op("MEAN", [x, axis], [*others, 1], "Reducer", keepDims=True)

    def unit_spread(self, x: int, epsilon: float) -> int:
        """Each row over its root mean square."""
        square = self.mean(self.elementwise("MUL", x, x))
        square = self.elementwise("ADD", square, self.constant(epsilon))
        return self.elementwise("MUL", x, self.elementwise("RSQRT", square))

    def reshape(self, x: int, *shape: int) -> int:
        free = math.prod(self._shape(x)) // -math.prod(shape)
        inputs = [x, self.constant(shape, "int32")]
        return self._op("RESHAPE", inputs, [free if side < 0 else side for side in shape])

    def transpose(self, x: int, *order: int) -> int:
        shape = [self._shape(x)[axis] for axis in order]
        return self._op("TRANSPOSE", [x, self.constant(order, "int32")], shape)

    def matmul(self, x: int, y: int, transpose: bool = False) -> int:
        """Of two activations, in float32."""
        shape = [*self._shape(x)[:-1], self._shape(y)[-1 - transpose]]
        return self._op("BATCH_MATMUL", [x, y], shape, "BatchMatMul", adjY=transpose)

    def returns(self, result: int) -> None:
        graph, model = self._graph, self._model
        graph.outputs = [result]
        inputs = [schema.TensorMapT(f"x{place}", x) for place, x in enumerate(graph.inputs)]
        outputs, place = [schema.TensorMapT("y", result)], len(model.subgraphs)
        model.signatureDefs.append(schema.SignatureDefT(inputs, outputs, self._name, place))
        model.subgraphs.append(graph)


Definitions = Mapping[str, Callable[[Function], int]]
"""For each signature's name, what builds it and gives its result."""


def _converted(definitions: Definitions) -> bytes:
    model = schema.ModelT(3, [], [], buffers=[schema.BufferT()], signatureDefs=[])
    for name, define in definitions.items():
        function = Function(model, name)
        function.returns(define(function))
    weights = sum(buffer.data.size for buffer in model.buffers[1:])
    builder = flatbuffers.Builder(int(1.05 * weights))
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


class EightBitModel:
    """Converts once, into the cache. It runs in a graph, though not in one that is exported.

    Args:
      identity: JSON that changes whenever the weights do.
      lanes: How many calls can run at once, each on its share of the cores. Several photos side
        by side are faster than each in turn on all cores, but every lane holds the weights.
    """

    def __init__(self, identity: object, definitions: Definitions, lanes: int = 1) -> None:
        path = files.cache_dir("eight_bits", f"{files.fingerprint([_VERSION, identity])}.tflite")
        source: dict[str, Any] = {"model_path": path}
        try:
            Interpreter(path)
        except ValueError:  # It is missing, or cut short.
            content = _converted(definitions)
            try:
                files.write_bytes(path, content)
            except (OSError, DnocError):  # A cache may be read-only.
                source = {"model_content": content}
        lanes = min(lanes, runtime.cores())
        self._idle: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        for _ in range(lanes):
            interpreter = Interpreter(**source, num_threads=runtime.cores() // lanes)
            with runtime.stderr_without(b"INFO:"):  # LiteRT announces its delegate.
                interpreter.allocate_tensors()
            self._idle.put({name: interpreter.get_signature_runner(name) for name in definitions})

    def _run(self, name: Any, *inputs: np.ndarray) -> np.ndarray:
        runners = self._idle.get()
        try:
            run = runners[tf.compat.as_text(np.asarray(name).item())]
            return run(**{f"x{place}": x for place, x in enumerate(inputs)})["y"]
        finally:
            self._idle.put(runners)

    def _run_in_parts(self, name: Any, *inputs: np.ndarray) -> np.ndarray:
        count = max(1, math.ceil(len(inputs[0]) / _MOST_ROWS))
        parts = zip(*(np.array_split(x, count) for x in inputs), strict=True)
        return np.concatenate([self._run(name, *part) for part in parts])

    def __call__(self, name: str | tf.Tensor, *inputs: tf.Tensor) -> tf.Tensor:
        """Runs a signature that treats each row of its inputs by itself."""
        return tf.numpy_function(self._run_in_parts, [name, *inputs], tf.float32, stateful=False)

    def each(self, name: str, batch: tf.Tensor) -> tf.Tensor:
        """Runs a signature that keeps its input's shape on each item of a batch."""

        def run(items: np.ndarray) -> np.ndarray:
            return np.stack([self._run(name, item) for item in items])

        return tf.ensure_shape(tf.numpy_function(run, [batch], tf.float32, False), batch.shape)
