"""Exports a model from PyTorch to ONNX: python -m testkit.export NAME FILE."""

import copy
import sys
import warnings
from typing import Any

import timm
import torch
import torchvision
import transformers

IMAGE = (1, 3, 224, 224)


def seeded_mobilenet_v2() -> Any:
    """torchvision's graph. Its own initial weights give outputs near 3e-9, against which no check can fail."""
    model = torchvision.models.mobilenet_v2()
    residual = {block.conv[-1] for block in model.features if getattr(block, "use_res_connect", False)}
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            # Random networks amplify rounding errors, unless most units are active and residual branches are small.
            layer.weight.uniform_(0.4, 1.0).mul_(0.3 if layer in residual else 1.0)
            layer.bias.normal_(0.0 if layer in residual else 0.8, 0.3)
            layer.momentum = None
    for block in model.modules():
        if isinstance(block, torch.nn.Sequential) and isinstance(block[-1], torch.nn.ReLU6):
            block[1].weight[::16] = 1.5
            block[1].bias[::16] = 3.5
    model.classifier[-1].weight.normal_(0.0, model.last_channel**-0.5)
    model.classifier[-1].bias.normal_(0.0, 0.1)
    model.train()(torch.randn(8, *IMAGE[1:]))  # each batch norm takes on the statistics of its input
    model.eval()
    check_activations(model)
    return model


def check_activations(model: Any) -> None:
    """Each clip must cut at both ends, on values near 1, and f32 must be far more exact than tests demand."""

    def check(_layer: Any, inputs: Any) -> None:
        low, high, rms = inputs[0].min(), inputs[0].max(), inputs[0].square().mean().sqrt()
        if not (low < 0 and high > 6 and 0.5 < rms < 2):
            raise ValueError(f"a clip sees values from {low:.3g} to {high:.3g}, with an RMS of {rms:.3g}")

    wide = copy.deepcopy(model).double()
    for layer in wide.modules():
        if isinstance(layer, torch.nn.ReLU6):
            layer.register_forward_pre_hook(check)
    image = torch.randn(IMAGE)
    exact = wide(image.double())
    error = (model(image) - exact).abs().max() / exact.abs().max()
    if not error < 1e-5:
        raise ValueError(f"rounding alone moves the output by {error:.3g} of its largest value")


def export_whisper_encoder(name: str, path: str) -> None:
    whisper: Any = transformers.WhisperModel.from_pretrained(name, attn_implementation="eager")
    spectrogram = torch.zeros(1, whisper.config.num_mel_bins, 2 * whisper.config.max_source_positions)
    warnings.simplefilter("ignore")
    torch.onnx.export(whisper.encoder.eval(), (spectrogram,), path, opset_version=17, dynamo=False)


def export(name: str, path: str) -> None:
    """`name` is mobilenet_v2, or that of a trained model in timm."""
    torch.manual_seed(0)
    with torch.no_grad():
        model = seeded_mobilenet_v2() if name == "mobilenet_v2" else timm.create_model(name, pretrained=True).eval()
    warnings.simplefilter("ignore", DeprecationWarning)
    torch.onnx.export(
        model,
        (torch.zeros(IMAGE),),
        path,
        input_names=["image"],
        output_names=["logits"],
        opset_version=17,
        dynamo=False,
    )


if __name__ == "__main__":
    (export_whisper_encoder if "whisper" in sys.argv[1] else export)(sys.argv[1], sys.argv[2])
