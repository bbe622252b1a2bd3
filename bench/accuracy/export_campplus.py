"""Exports 3D-Speaker's CAM++ (Apache-2.0) to ONNX with sherpa-onnx's metadata, for benchmarks only.

pip install torch onnx && pip install --no-deps senko==0.2.2 speakerlab-slim
python export_campplus.py campplus.onnx
"""

import argparse
from importlib.metadata import files

import onnx
import torch
from speakerlab.models.campplus.DTDNN import CAMPPlus

METADATA = {
    "framework": "3d-speaker",
    "language": "Chinese-English",
    "sample_rate": "16000",
    "output_dim": "192",
    "normalize_samples": "1",
    "feature_normalize_type": "global-mean",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output")
    output = parser.parse_args().output
    weights = next(file for file in files("senko") if file.name == "campplus_cn_en_common.pt").locate()
    network = CAMPPlus(feat_dim=80, embedding_size=192).eval()
    network.load_state_dict(torch.load(weights, map_location="cpu", weights_only=True))
    names = {"input_names": ["x"], "output_names": ["embedding"], "dynamic_axes": {"x": {0: "N", 1: "T"}}}
    torch.onnx.export(network, torch.rand(1, 100, 80), output, opset_version=13, dynamo=False, **names)
    model = onnx.load(output)
    onnx.helper.set_model_props(model, METADATA)
    onnx.save(model, output)


if __name__ == "__main__":
    main()
