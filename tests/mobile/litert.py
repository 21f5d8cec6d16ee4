"""A one-operator QUANTIZE model in LiteRT's own interpreter. The benchmark uses it too."""

import flatbuffers
import numpy as np
import torch
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

RESOLVERS = {
    "x86": OpResolverType.BUILTIN_REF,
    "aarch64": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    "fastest": OpResolverType.AUTO,
}


def built(kind, **fields):
    instance = kind()
    vars(instance).update(fields)
    return instance


def described(length, dtype, parameters):
    kind = getattr(schema.TensorType, str(dtype).removeprefix("torch.").upper())
    quantization = parameters and built(
        schema.QuantizationParametersT, scale=[parameters[0]], zeroPoint=[parameters[1]]
    )
    return built(schema.TensorT, shape=[length], type=kind, quantization=quantization)


def quantizer(x, input_parameters, output_parameters, dtype, resolver):
    """Loads x, and returns a function that converts it. Parameters are (scale, zero point)."""
    tensors = [
        described(x.numel(), x.dtype, input_parameters),
        described(x.numel(), dtype, output_parameters),
    ]
    ends = {"inputs": [0], "outputs": [1]}
    graph = built(
        schema.SubGraphT, tensors=tensors, operators=[built(schema.OperatorT, **ends)], **ends
    )
    quantize = schema.BuiltinOperator.QUANTIZE
    code = built(schema.OperatorCodeT, builtinCode=quantize, deprecatedBuiltinCode=quantize)
    model = built(
        schema.ModelT,
        version=3,
        operatorCodes=[code],
        subgraphs=[graph],
        buffers=[schema.BufferT()],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")

    interpreter = Interpreter(
        model_content=bytes(builder.Output()),
        experimental_op_resolver_type=RESOLVERS[resolver],
        num_threads=torch.get_num_threads(),
    )
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, np.ravel(x.numpy()))

    def run():
        interpreter.invoke()
        return torch.from_numpy(interpreter.get_tensor(1)).view(x.shape)

    return run
