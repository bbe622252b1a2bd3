"""Tiny ONNX networks with the inputs, outputs and metadata of the published ones."""

import sys
from importlib.util import find_spec

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

needs_runtime = pytest.mark.skipif(
    sys.version_info >= (3, 15) and not find_spec("onnxruntime"), reason="onnxruntime has no wheel for this Python"
)
SIZE = 96
METADATA = {
    "3d-speaker": {"normalize_samples": "1", "feature_normalize_type": "global-mean"},
    "wespeaker": {"normalize_samples": "0"},
    "nemo": {
        "feature_normalize_type": "per_feature",
        "feat_dim": "80",
        "window_size_ms": "25",
        "window_stride_ms": "10",
        "window_type": "hann",
    },
}


def weights(seed=0):
    """Filters that respond to the detail of a spectrum, in pairs of like power, so that their difference averages 0."""
    first = np.diff(np.random.default_rng(seed).normal(size=(81, SIZE)), axis=0)
    return np.hstack([first, np.roll(first, 1, axis=0)]).astype(np.float32), np.vstack(
        [np.eye(SIZE), -np.eye(SIZE)], dtype=np.float32
    )


def forward(features, seed=0):
    """What the network does with (frames, 80) features."""
    first, second = weights(seed)
    return abs(features @ first).mean(axis=0) @ second


def write(path, family="3d-speaker", seed=0, metadata=None, **saving):
    is_nemo = family == "nemo"
    nodes = [
        helper.make_node("Transpose", ["x"], ["frames"], perm=[0, 2, 1] if is_nemo else [0, 1, 2]),
        helper.make_node("MatMul", ["frames", "first"], ["filtered"]),
        helper.make_node("Abs", ["filtered"], ["sizes"]),
        helper.make_node("ReduceMean", ["sizes"], ["logits"], axes=[1], keepdims=0),
        helper.make_node("MatMul", ["logits", "second"], ["embs"]),
    ]
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["N", 80, "T"] if is_nemo else ["N", "T", 80])]
    inputs += [helper.make_tensor_value_info("length", TensorProto.INT64, ["N"])] * is_nemo
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in ["logits"] * is_nemo + ["embs"]]
    arrays = list(map(numpy_helper.from_array, weights(seed), ["first", "second"], strict=True))
    graph = helper.make_graph(nodes, "tiny", inputs, outputs, arrays)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    published = {"framework": family, "sample_rate": "16000", "output_dim": str(SIZE)} | METADATA[family]
    helper.set_model_props(model, published if metadata is None else metadata)
    onnx.save(model, path, **saving)
    return path
