"""Where a fresh run's weights come from."""

from pathlib import Path

from ignite.engine import Engine, Events
from torch import nn

from ..model.folder import find_model
from ..networks.pretrained import load_pretrained_encoder
from ..networks.weights import load_weights
from ..system import ranks
from ..system.files import StrPath
from .run_record import RunRecord


class InitialWeights:
    """Fill the network when a run starts at its first step; a resumed run loads and downloads nothing.

    Args:
        network: the student.
        output_dir: the run, whose record notes which pretrained file was used.
        init: a model to fine-tune: a shipped model's name, or a run or exported bundle.
        encoder_weights: without `init`, a Hugging Face repository or a file for `network.encoder`.
            A network that has no `encoder` starts from random weights.
    """

    def __init__(
        self, network: nn.Module, output_dir: StrPath, init: StrPath | None, encoder_weights: StrPath | None
    ) -> None:
        self.network, self.run = network, Path(output_dir).expanduser()
        self.init, self.encoder_weights = init, encoder_weights

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.STARTED, self)

    def __call__(self, engine: Engine) -> None:
        if engine.state.iteration > 0:
            return
        if self.init is not None:
            load_weights(self.network, find_model(self.init).weights, new_head=True)
        elif self.encoder_weights is not None and hasattr(self.network, "encoder"):
            origin = load_pretrained_encoder(self.network, self.encoder_weights)
            if ranks.rank() == 0:
                RunRecord.of(self.run).write(self.run, encoder=origin)
