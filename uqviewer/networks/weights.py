"""Saving and loading weights. Only the weights that a model's settings vouch for ever load."""

import hashlib
from pathlib import Path

import safetensors.torch
import torch

from uqviewer.errors import UQViewerError, os_reason
from uqviewer.networks.architectures import build_network
from uqviewer.networks.base import SampledNetwork
from uqviewer.networks.folder import SETTINGS_FILE, WEIGHTS_FILE, Model
from uqviewer.networks.resnet import ConvNorm
from uqviewer.networks.settings import ModelDesign, ModelSettings


def weights_to_bytes(network: torch.nn.Module) -> bytes:
    # Kernels are nearly all of the size, and lose nothing in float16; variances could underflow.
    tensors = {
        name: (tensor.half() if tensor.ndim > 1 else tensor).contiguous()
        for name, tensor in network.state_dict().items()
    }
    return safetensors.torch.save(tensors)


def save_model(network: SampledNetwork, design: ModelDesign, folder: Path) -> Model:
    content = weights_to_bytes(network)
    settings = ModelSettings(
        **dict(design), format_version=1, weights_sha256=hashlib.sha256(content).hexdigest()
    )
    (folder / WEIGHTS_FILE).write_bytes(content)
    settings.write(folder / SETTINGS_FILE)
    return Model(folder, settings)


def load_network(model: Model) -> SampledNetwork:
    """The network ready for inference, with its batch norms folded away."""
    network = load_trainable(model).eval().requires_grad_(False)
    for layer in list(network.modules()):
        if isinstance(layer, ConvNorm):
            layer.fold()
    return network


def load_trainable(model: Model) -> SampledNetwork:
    """The network as it was saved, in float32 on the CPU."""
    path = model.folder / WEIGHTS_FILE
    try:
        content = path.read_bytes()
    except OSError as error:
        raise UQViewerError(
            f"Cannot read the model's weights, {path} ({os_reason(error)}); "
            "install the model again."
        ) from error
    if hashlib.sha256(content).hexdigest() != model.settings.weights_sha256:
        raise UQViewerError(
            f"{path} is damaged or is not the file that this model was trained to; "
            "install the model again."
        )
    # Built without values, so that no random weight can survive loading.
    with torch.device("meta"):
        network = build_network(model.settings)
    try:
        network.load_state_dict(safetensors.torch.load(content), assign=True)
    except (RuntimeError, safetensors.SafetensorError) as error:
        raise UQViewerError(
            f"{path} does not fit the network in {SETTINGS_FILE}; install the model again."
        ) from error
    return network.float()
