"""Federated domain generalisation by episodic learning in continuous frequency space (Liu et al., CVPR 2021)."""

import copy
from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..networks.slicewise import SlicewiseNetwork
from ..transforms.amplitude_mix import mix_amplitude
from .meta_step import contour_and_band, inner_gradient, region_means, run
from .method import Batch, Method, require_sites, trained_weights


def nt_xent(vectors: Tensor, classes: Tensor, valid: Tensor, temperature: float) -> Tensor:
    """The mean over ordered pairs of one class of -log(e^s_ab / (e^s_ab + sum over the other class of e^s_an))."""
    unit = F.normalize(vectors.float(), dim=1)
    similarity = (unit @ unit.T).float() / temperature
    both_valid, same = valid[:, None] & valid, classes[:, None] == classes
    positive = both_valid & same & ~torch.eye(len(classes), dtype=torch.bool, device=classes.device)
    negatives = similarity.masked_fill(~(both_valid & ~same), -1e4).logsumexp(dim=1, keepdim=True)
    return (F.softplus(negatives - similarity) * positive).sum() / positive.sum().clamp(min=1)


class FedDG(Method):
    """Each site trains a model of its own; after each round, all become their average, weighted by cases.

    The loader gives the sites in turn, one per step. A client sees other sites only through the amplitude of
    each image's "partner". The optimiser skips weights without a gradient, so each client keeps its own state.

    Args:
        sites: each source site's number of cases, in the loader's order.
        local_steps: per client and round.
        window: the half-width of the mixed frequencies, as a share of the side.
        zero: as in `RandAmplitudeMixd`.
    """

    def __init__(
        self,
        network: SlicewiseNetwork,
        loss: nn.Module,
        sites: Mapping[str, int],
        local_steps: int = 5,
        inner_rate: float = 1e-3,
        window: float = 0.01,
        zero: float = 0.0,
        boundary_weight: float = 0.1,
    ) -> None:
        require_sites("FedDG", sites, 2)
        super().__init__(network, loss)
        self.clients = [copy.deepcopy(self.stages) for _ in sites]
        self.client_modules = nn.ModuleList(self.clients)
        self.network.requires_grad_(False)
        self.shares = [cases / sum(sites.values()) for cases in sites.values()]
        self.local_steps, self.inner_rate, self.boundary_weight = local_steps, inner_rate, boundary_weight
        self.window, self.zero = window, zero

    def before_first_step(self) -> None:
        for client in self.clients:
            client.load_state_dict(self.network.state_dict())

    @torch.no_grad()
    def after_step(self, done: int, total: int) -> None:
        if done % (self.local_steps * len(self.clients)) and done < total:
            return
        states = [client.state_dict() for client in self.clients]
        for name, tensor in self.network.state_dict().items():
            tensor.copy_(
                torch.stack([share * s[name] for share, s in zip(self.shares, states, strict=True)]).sum(dim=0)
            )
        self.before_first_step()

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        image, label, client = batch["image"], batch["label"], self.clients[int(batch["site"][0])]
        share = torch.rand(len(image), device=image.device)
        restyled = mix_amplitude(image, batch["partner"], share, self.window, self.zero).clamp(-1, 1)
        logits, decoded = run(client, image)
        gradients, inner = inner_gradient(client, self.loss(logits, label))
        weights = trained_weights(client)
        fast = {name: weight - self.inner_rate * gradients[name].clamp(-100, 100) for name, weight in weights.items()}
        restyled_logits, restyled_decoded = run(client, restyled, fast)

        regions = torch.cat([region.repeat(2, 1, 1, 1) for region in contour_and_band(label)])
        vectors = region_means(torch.cat([decoded[-1], restyled_decoded[-1]] * 2), regions)
        classes = torch.arange(len(regions), device=image.device) // (2 * len(image))
        valid = regions.amax(dim=(2, 3)) > 0
        boundary = torch.stack(
            [nt_xent(vectors[:, k], classes, valid[:, k], 0.05) for k in range(label.shape[1])]
        ).sum()
        return {"inner": inner, "outer": self.loss(restyled_logits, label), "boundary": self.boundary_weight * boundary}
