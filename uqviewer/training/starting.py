"""The weights that training starts from: random, an ImageNet encoder, or another model's."""

import torch
from safetensors.torch import load_file

from uqviewer.errors import UQViewerError
from uqviewer.networks.architectures import build_network
from uqviewer.networks.base import SampledNetwork
from uqviewer.networks.folder import Model, open_model
from uqviewer.networks.resnet import ConvNorm, ResNetSampledDecoder
from uqviewer.networks.settings import InputSettings, ModelDesign
from uqviewer.networks.weights import load_trainable
from uqviewer.training.recipe import Recipe


def random_network(recipe: Recipe) -> SampledNetwork:
    fitting = recipe.fitting
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(fitting.seed)
        network = build_network(recipe.model)
    if fitting.crop_pixels % network.stride:
        raise UQViewerError(
            f"This network needs a crop_pixels that is a multiple of {network.stride}; "
            "correct the recipe."
        )
    if fitting.crop_slices % network.stride if network.volumetric else fitting.crop_slices != 1:
        wanted = f"a multiple of {network.stride}" if network.volumetric else "1"
        raise UQViewerError(f"This network needs a crop_slices of {wanted}; correct the recipe.")
    return network


def take_starting_weights(network: SampledNetwork, recipe: Recipe) -> None:
    if source := recipe.fitting.start_from:
        _copy_model(network, recipe.model, open_model(source))
    elif repository := recipe.fitting.pretrained_encoder:
        _fetch_encoder(network, repository)


def _copy_model(network: SampledNetwork, design: ModelDesign, base: Model) -> None:
    """All layers but the last, and the last one's outputs for the names that both models have."""
    trained = load_trainable(base)
    theirs = _outputs(base.settings)
    head = network.get_submodule(network.head_name).state_dict()
    state = trained.state_dict()
    for kind, fresh in head.items():
        key = f"{network.head_name}.{kind}"
        for row, output in enumerate(_outputs(design)):
            if output in theirs and key in state and state[key].shape[1:] == fresh.shape[1:]:
                fresh[row] = state[key][theirs.index(output)]
        state[key] = fresh
    if isinstance(network, ResNetSampledDecoder) and isinstance(trained, ResNetSampledDecoder):
        state["stem.conv.weight"] = _stem_for(design.input, base.settings.input, trained.stem)
        # Detail is small beside the head's output, and is soon learnt again.
        if network.detail is not None and (trained.detail is None or _outputs(design) != theirs):
            state["detail.weight"] = network.detail.weight
    try:
        network.load_state_dict(state)
    except RuntimeError as error:
        raise UQViewerError(
            f"The recipe's network or input differs from that of {base.settings.name}, so it "
            "cannot start from its weights; leave out the recipe, or train from scratch."
        ) from error


def _stem_for(ours: InputSettings, theirs: InputSettings, stem: ConvNorm) -> torch.Tensor:
    """The first kernel, with zeros for slices that the base model did not read."""
    kernel = stem.conv.weight.detach()
    if ours.companions != theirs.companions or not set(theirs.context_mm) < set(ours.context_mm):
        return kernel
    known = kernel.unflatten(1, (-1, len(theirs.context_mm)))
    wider: torch.Tensor = known.new_zeros(*known.shape[:2], len(ours.context_mm), *known.shape[3:])
    wider[:, :, [ours.context_mm.index(offset) for offset in theirs.context_mm]] = known
    return wider.flatten(1, 2)


def _outputs(design: ModelDesign) -> list[str | int]:
    """A key for each output channel: 0 for the background, names, and 1 for the variance."""
    names = [structure.name.casefold() for structure in design.structures]
    return [0, *names, *[1] * design.network.variance_channel]


def _fetch_encoder(network: SampledNetwork, repository: str) -> None:
    from huggingface_hub import constants, hf_hub_download

    # The library reads its environment variable only on import, which MONAI may have done.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    if not isinstance(network, ResNetSampledDecoder):
        raise UQViewerError("Only a ResNet can take a pretrained_encoder; correct the recipe.")
    try:
        network.start_from_imagenet(
            load_file(hf_hub_download(repository, "model.safetensors", token=False))
        )
    except Exception as error:
        raise UQViewerError(
            f"Cannot get ResNet-18 weights from {repository} ({type(error).__name__}); check "
            "the name and the network, or remove pretrained_encoder from the recipe."
        ) from error
