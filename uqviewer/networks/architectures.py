"""From a design to its network."""

from uqviewer.networks.base import SampledNetwork
from uqviewer.networks.resnet import ResNetSampledDecoder
from uqviewer.networks.settings import ConcreteUNetSettings, ModelDesign, ResNetSettings
from uqviewer.networks.unet import ConcreteUNet


def build_network(design: ModelDesign) -> SampledNetwork:
    if isinstance(design.network, ResNetSettings):
        return ResNetSampledDecoder(design, design.network)
    if isinstance(design.network, ConcreteUNetSettings):
        return ConcreteUNet(design, design.network)
    # Importing MONAI takes seconds.
    from uqviewer.networks.vnet import SampledVNet

    return SampledVNet(design, design.network)
