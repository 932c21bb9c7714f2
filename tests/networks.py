"""Generated networks with the inputs and outputs of YuNet and SFace."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from fewface.detectors.builtin import yunet


def serialized_model(nodes, constants, input_name, input_shape, outputs):
    """Return the bytes of an ONNX model. `outputs` maps the name of each output to its shape."""
    graph = helper.make_graph(
        nodes,
        "generated",
        [helper.make_tensor_value_info(input_name, TensorProto.FLOAT, input_shape)],
        [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, output_shape)
            for name, output_shape in outputs.items()
        ],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    return helper.make_model(
        graph, ir_version=6, opset_imports=[helper.make_opsetid("", 11)]
    ).SerializeToString()


def detector_network():
    """Return a stand-in for YuNet, which detects grey patches of ORL's size on a blue or black ground."""
    node, f32 = helper.make_node, np.float32
    constants = {
        "tints": f32([[1, 0, -1], [0, 1 / 8, 0], [0, 1 / 8, 0]]).reshape(3, 3, 1, 1),  # The input is BGR.
        "offsets": f32([0, 0, -1]),
        "mix": f32([-1, 1, -1]).reshape(1, 3, 1, 1),
        "window": np.full((1, 1, 15, 11), 1 / 165, f32),
    }
    nodes = [
        node("Conv", ["input", "tints", "offsets"], ["tinted"], kernel_shape=[1, 1]),
        node("Relu", ["tinted"], ["parts"]),
        node("Conv", ["parts", "mix"], ["mixed"], kernel_shape=[1, 1]),
        node("Relu", ["mixed"], ["grey"]),
        node("AveragePool", ["grey"], ["cells"], kernel_shape=[8, 8], strides=[8, 8]),
        node("Conv", ["cells", "window"], ["map_8"], kernel_shape=[15, 11], pads=[7, 5, 7, 5]),
        node("AveragePool", ["map_8"], ["map_16"], kernel_shape=[2, 2], strides=[2, 2]),
        node("AveragePool", ["map_16"], ["map_32"], kernel_shape=[2, 2], strides=[2, 2]),
    ]
    points, outputs = (-13.5 - 2j + 35 * yunet.MEAN_LANDMARKS).view(float) / 8, {}
    for stride in (8, 16, 32):
        heads = {
            "cls": (stride == 8, [0]),
            "obj": (stride == 8, [0]),
            "bbox": (0, [0.5, 0.5, np.log(10), np.log(12)]),
            "kps": (0, points),
        }
        for head, (gain, bias) in heads.items():
            name = f"{head}_{stride}"
            constants[f"{name}w"] = np.full((len(bias), 1, 1, 1), gain, f32)
            constants[f"{name}b"] = f32(bias)
            constants[f"{name}s"] = np.array([1, -1, len(bias)])
            outputs[name] = (1, (640 // stride) ** 2, len(bias))
            nodes += [
                node("Conv", [f"map_{stride}", f"{name}w", f"{name}b"], [f"{name}c"], kernel_shape=[1, 1]),
                node("Transpose", [f"{name}c"], [f"{name}t"], perm=[0, 2, 3, 1]),
                node("Reshape", [f"{name}t", f"{name}s"], [name]),
            ]
    return serialized_model(nodes, constants, "input", (1, 3, 640, 640), outputs)


def embedding_network(weights, bias):
    """Return a stand-in for SFace, which is a linear map of the crop after shrinking it to 28x28."""
    nodes = [
        helper.make_node("AveragePool", ["data"], ["small"], kernel_shape=[4, 4], strides=[4, 4]),
        helper.make_node("Flatten", ["small"], ["row"]),
        helper.make_node("Gemm", ["row", "w", "b"], ["fc1"], transB=1),
    ]
    constants = {"w": np.float32(weights), "b": np.float32(bias)}
    return serialized_model(nodes, constants, "data", (1, 3, 112, 112), {"fc1": (1, len(bias))})
