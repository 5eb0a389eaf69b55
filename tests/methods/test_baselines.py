"""Each comparison method's own mechanism, and what all of them must do."""

import copy

import numpy as np
import pytest
import torch

import dgseg as package
from dgseg.methods import feddg, jigen, meta_step, saml
from dgseg.training.checkpoint import ResumeHandler
from dgseg.training.setup import set_up
from support import BRIEF, dgseg, dgseg_error, same_weights, weights

BASELINES = ("jigen", "bigaug", "saml", "feddg", "dofe", "dsir", "cutmix", "mixup")
SITES = {"a": 1, "b": 3, "c": 4}
LOSS = package.UncertaintyWeightedLoss()


@pytest.fixture
def batch():
    torch.manual_seed(0)
    label = torch.zeros(6, 1, 48, 48)
    for n in range(6):
        label[n, :, 10 + n : 30, 8 : 25 + 2 * n] = 1
    images = {key: torch.rand(6, 3, 48, 48) * 0.8 + shift for key, shift in (("image", label - 0.9), ("partner", 0))}
    return {**images, "label": label, "site": torch.arange(6) % 3}


def network(**options):
    return package.ResNetUNet(encoder_width=8, decoder_widths=(8, 8, 8), dropout=0, **options)


def inputs_seen(net):
    seen = []
    net.encoder.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    return seen


def reaches(term, module):
    gradients = torch.autograd.grad(term, list(module.parameters()), retain_graph=True, allow_unused=True)
    return any(gradient is not None and gradient.any() for gradient in gradients)


def test_mixup_blends_inputs_and_losses_by_one_share(batch):
    method = package.Mixup(network(), LOSS)
    torch.manual_seed(1)
    share, partners = method.share.sample(), torch.randperm(6)
    torch.manual_seed(1)
    loss = method(batch, 0)["segmentation"]
    logits = method.network(share * batch["image"] + (1 - share) * batch["image"][partners])
    assert 0.05 < share < 0.95
    torch.testing.assert_close(
        loss,
        share * LOSS(logits, batch["label"]) + (1 - share) * LOSS(logits, batch["label"][partners]),
        rtol=1e-4,
        atol=1e-4,
    )


def test_cutmix_pastes_the_same_box_into_image_and_mask(batch):
    own = torch.arange(6.0).reshape(6, 1, 1, 1).expand(6, 1, 48, 48)
    method = package.CutMix(network(), LOSS, prob=1)
    pasted = method.paste({"image": own, "label": own})
    assert torch.equal(pasted["image"], pasted["label"])
    changed = (pasted["image"] != own).any(dim=0)[0]
    assert 0 < changed.sum() == changed.any(dim=0).sum() * changed.any(dim=1).sum()
    seen = inputs_seen(method.network)
    method(batch, 0)
    assert not torch.equal(seen[0], batch["image"])


def test_bigaug_changes_every_image_and_moves_the_mask_with_it(batch):
    method = set_up({}, method="bigaug").entries["method"]
    assert sum(hasattr(step, "prob") for step in method.transforms.transforms) == 9
    augmented = method.augment(batch)
    assert ((augmented["image"] - batch["image"]).abs().mean(dim=(1, 2, 3)) > 0.01).all()
    assert not torch.equal(augmented["label"], batch["label"])
    for image, label in zip(augmented["image"], augmented["label"], strict=True):
        assert image[:, label[0] > 0.5].mean() > image[:, label[0] < 0.5].mean() + 0.05


def test_bigaug_does_not_black_out_what_it_labels(batch):
    method = set_up({}, method="bigaug").entries["method"]
    draws = [method.augment(batch) for _ in range(20)]
    pairs = (pair for draw in draws for pair in zip(draw["image"], draw["label"], strict=True))
    assert max((image[:, label[0] > 0.5] == -1).float().mean() for image, label in pairs) < 0.7


def test_jigen_shuffles_tiles_and_segments_only_whole_images(batch):
    orders = jigen.distant_permutations(30)
    assert min((a != b).sum() for n, a in enumerate(orders) for b in orders[:n]) >= 7
    tiles = torch.arange(9.0).reshape(1, 1, 3, 3).repeat_interleave(2, 2).repeat_interleave(2, 3)
    assert jigen.shuffle_tiles(tiles, orders[5:6])[..., ::2, ::2].flatten().tolist() == orders[5].tolist()
    method = package.JiGen(network(), LOSS, keep_whole=0)
    seen, terms = inputs_seen(method.network), method(batch, 0)
    assert not any(map(torch.equal, seen[0], batch["image"]))
    assert terms["segmentation"] == 0
    assert reaches(terms["jigsaw"], method.network.encoder)


def test_the_inner_stand_in_has_the_value_and_gradient_of_the_loss(batch):
    net = network()
    loss = LOSS(net(batch["image"]), batch["label"])
    gradients, stand_in = meta_step.inner_gradient(net, loss)
    stand_in.backward()
    torch.testing.assert_close(stand_in, loss)
    torch.testing.assert_close({name: weight.grad for name, weight in net.named_parameters()}, gradients)


def test_saml_judges_stepped_weights_on_the_third_site(batch):
    net = network()
    still, stepped = (package.Saml(net, LOSS, SITES, inner_rate=rate)(batch, 0) for rate in (0, 0.05))
    source = batch["site"] != 2
    torch.testing.assert_close(still["meta_train"], LOSS(net(batch["image"][source]), batch["label"][source]))
    assert stepped["meta_test"] < still["meta_test"]
    assert all(reaches(stepped[name], net.encoder) for name in ("meta_test", "compactness", "smoothness"))


def test_samls_shape_losses():
    square, bar = torch.zeros(2, 1, 1, 40, 40)
    square[..., 5:15, 5:15], bar[..., 5:7, 5:35] = 1, 1
    present = torch.ones(1, 1)
    assert saml.compactness(square, present) == pytest.approx((0.01 * 39.6) ** 2 / (400 * np.pi), rel=0.02)
    assert saml.compactness(bar, present) > 3 * saml.compactness(square, present)
    # Anchor 0 finds a negative beyond its positive (25 > 4); anchor 2 does too (9 > 4).
    points, classes = torch.tensor([[0.0], [2.0], [1.0], [5.0]]), torch.tensor([0, 0, 1, 1])
    expected = np.mean([0, 4 - 9 + 10, 16 - 1 + 10, 16 - 25 + 10])
    assert saml.semi_hard_triplet(points, classes, torch.ones(4, dtype=torch.bool), 10) == pytest.approx(expected)


def test_feddg_trains_one_client_at_a_time_and_averages_by_size(batch):
    method = package.FedDG(network(), LOSS, SITES, local_steps=1)
    optimizer, start = torch.optim.SGD(method.parameter_groups(0.1)), method.network.head.weight.clone()
    for site in range(3):
        optimizer.zero_grad()
        terms = method({**batch, "site": torch.full((6,), site)}, 0)
        assert [reaches(terms["boundary"], client) for client in method.clients] == [n == site for n in range(3)]
        sum(terms.values()).backward()
        optimizer.step()
        heads = [client.head.weight.clone() for client in method.clients]
        assert torch.equal(method.network.head.weight, start)
        method.after_step(site + 1, 100)
    assert not torch.equal(heads[0], heads[1])
    for model in (method.network, *method.clients):
        torch.testing.assert_close(model.head.weight, (heads[0] + 3 * heads[1] + 4 * heads[2]) / 8)


def test_nt_xent():
    vectors, classes = torch.randn(4, 3), torch.tensor([0, 0, 1, 1])
    unit = vectors.numpy() / np.linalg.norm(vectors.numpy(), axis=1, keepdims=True)
    e = np.exp(unit @ unit.T / 0.5)
    expected = np.mean([-np.log(e[a, a ^ 1] / (e[a, a ^ 1] + e[a, classes != classes[a]].sum())) for a in range(4)])
    assert feddg.nt_xent(vectors, classes, torch.ones(4, dtype=torch.bool), 0.5) == pytest.approx(expected, rel=1e-4)


def test_dofe_keeps_a_prototype_per_site_and_uses_it_at_inference(batch):
    method = package.DoFE(network(domain_prototypes=8), LOSS, SITES)
    method.before_first_step()
    net, bank = method.network, method.network.enrichment
    means = net.decode_features(net.encode(batch["image"]))[-1].mean(dim=(2, 3))
    assert reaches(method(batch, 0)["site"], bank.site_head)
    torch.testing.assert_close(bank.prototypes[:3], means.unflatten(0, (2, 3)).mean(dim=0), rtol=1e-4, atol=1e-4)
    before = copy.deepcopy(bank.prototypes)
    with_bank = torch.jit.script(net.eval())(batch["image"])
    assert torch.equal(bank.prototypes, before)
    bank.prototypes.zero_()
    assert not torch.allclose(net(batch["image"]), with_bank)
    code = method.soft_code(batch["site"])
    torch.testing.assert_close(code.sum(dim=1), torch.ones(6))
    assert code[range(6), batch["site"]].min() >= 0.8


def test_dsir_restores_from_the_restyled_image_with_each_sites_own_norms(batch):
    method = package.Dsir(network(), LOSS, SITES)
    seen, terms = inputs_seen(method.network), method({**batch, "site": torch.tensor([0, 0, 0, 2, 2, 2])}, 0)
    assert (seen[0] - batch["image"]).abs().mean() > 0.05
    assert torch.equal(seen[1], batch["image"])
    assert terms["consistency"] > 0
    assert reaches(terms["restoration"], method.network.encoder)
    assert [reaches(terms["restoration"], method.restorer.norms[12 * site]) for site in range(3)] == [True, False, True]


@pytest.mark.parametrize("name", BASELINES)
def test_it_resumes_exactly_and_its_run_predicts(name, sites, tmp_path, monkeypatch):
    command = ("train", sites, "--method", name, *BRIEF, "--checkpoint_steps", 2, "--steps_per_epoch", 5, "-o")
    dgseg(*command, tmp_path / "unbroken")
    save = ResumeHandler.save

    def save_then_interrupt(self, engine):
        save(self, engine)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(ResumeHandler, "save", save_then_interrupt)
        dgseg(*command, tmp_path / "resumed")
    dgseg(*command, tmp_path / "resumed")
    assert same_weights(weights(tmp_path / "unbroken"), weights(tmp_path / "resumed"))
    dgseg("predict", sites / "site_b" / "case00.nii.gz", "-o", tmp_path / "out", "--model", tmp_path / "resumed")
    assert (tmp_path / "out" / "case00_seg.nii.gz").exists()


@pytest.mark.parametrize("name", BASELINES)
def test_it_trains_photographs_under_the_paper_recipe(name, eyes, tmp_path):
    small = ("--patch", 32, "--network_def::width", 2, "--epochs", 1)
    dgseg("train", eyes, "-o", tmp_path, "--task", "fundus", "--recipe", "paper", "--method", name, *small)
    assert weights(tmp_path)["head.weight"].shape[0] == 2


@pytest.mark.parametrize("name", [*BASELINES, "uncertainty"])
def test_bfloat16_moves_the_weights_the_way_that_float32_does(name, sites, tmp_path):
    """Three steps move a weight very little, so the steps are compared, not where they end."""
    variants = {"bf16": ("--precision", "bf16"), "float32": (), "start": ("--learning_rate", 1e-12)}
    for variant, options in variants.items():
        dgseg("train", sites, "-o", tmp_path / variant, "--method", name, *BRIEF, *options)
    rounded, exact, start = (
        torch.cat([tensor.flatten() for key, tensor in weights(tmp_path / variant).items() if key.endswith("weight")])
        for variant in variants
    )
    assert not torch.equal(rounded, exact)
    assert torch.cosine_similarity(rounded - start, exact - start, dim=0) > 0.7
    assert 0.9 < (rounded - start).norm() / (exact - start).norm() < 1.1


@pytest.mark.parametrize("name", ["saml", "feddg", "dofe", "dsir"])
def test_too_few_sites_is_said_before_training(name, sites, tmp_path):
    assert "source sites" in dgseg_error("train", sites / "site_a", "-o", tmp_path / "run", "--method", name, *BRIEF)
    assert not (tmp_path / "run").exists()
