import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import save_file

from dgseg import InputError, PaperUNet, ResNetUNet
from dgseg.networks.pretrained import load_pretrained_encoder
from dgseg.networks.weights import load_weights, save_weights


def test_the_papers_network_has_its_parameter_count():
    assert sum(parameter.numel() for parameter in PaperUNet(3, 2).parameters()) == 3_185_266


def test_the_papers_decoder_stage_equals_one_that_upsamples_first():
    stage, deep, skip = PaperUNet(width=4).up1, torch.rand(2, 16, 5, 6), torch.rand(2, 4, 10, 12)
    halved = stage.halve(F.interpolate(stage.narrow(deep), scale_factor=2, mode="bilinear"))
    plain = stage.refine(torch.cat([halved, skip], dim=1))
    torch.testing.assert_close(stage(deep, skip), plain, atol=1e-4, rtol=0)


def test_the_papers_network_gives_the_same_logits_with_its_norms_folded_away():
    network, images = PaperUNet(width=4), torch.rand(4, 3, 32, 48)
    for name, tensor in network.state_dict().items():
        if ".norm." in name and tensor.is_floating_point():
            tensor.uniform_(0.5, 1.5)
    plain = network.eval()(images)
    network.up1.refine.norm.register_forward_hook(lambda *_: pytest.fail("the norm ran on its own"))
    with torch.no_grad():
        torch.testing.assert_close(network(images), plain, atol=1e-4, rtol=0)


@pytest.mark.parametrize("network", [ResNetUNet(3, 2, encoder_width=4), PaperUNet(3, 2, width=4)])
def test_a_volume_of_any_size_is_segmented_slice_by_slice(network):
    volume = torch.rand(2, 3, 37, 50, 3)
    logits = network.eval()(volume)
    assert logits.shape == (2, 2, 37, 50, 3)
    torch.testing.assert_close(logits[..., 1], network(volume[..., 1]))
    torch.testing.assert_close(torch.jit.script(network)(volume), logits)


def test_the_encoder_loads_from_a_local_file_with_more_stages(tmp_path):
    source, network = ResNetUNet(encoder_width=4).encoder.state_dict(), ResNetUNet(encoder_width=4)
    save_file({**source, "fc.weight": torch.zeros(3)}, tmp_path / "resnet.safetensors")
    load_pretrained_encoder(network, tmp_path / "resnet.safetensors")
    torch.testing.assert_close(network.encoder.state_dict(), source)


def test_weights_that_do_not_fit_are_an_error(tmp_path):
    path = tmp_path / "model.pt"
    with pytest.raises(InputError, match="no weights"):
        load_weights(ResNetUNet(encoder_width=4), path)
    save_weights(ResNetUNet(3, 2, encoder_width=4).state_dict(), path)
    with pytest.raises(InputError, match="do not fit"):
        load_weights(ResNetUNet(3, 1, encoder_width=4), path)
    torch.save({"network": ResNetUNet(encoder_width=4)}, path)
    with pytest.raises(InputError, match="more than tensors"):
        load_weights(ResNetUNet(encoder_width=4), path)
