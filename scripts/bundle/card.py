"""What an exported model says about itself: whose data trained it, on what terms, and how well it scored."""

import csv
from collections import defaultdict
from statistics import fmean

from tabulate import tabulate

from ..evaluation.summary import METRICS_FILE
from ..model.folder import DEFAULT_MODELS, ModelFolder, find_model
from ..model.schema import Schema
from ..system.files import read_record, sha256_of

_CARD_FILE = "card.json"
_NOT_STATED = "Not stated"
_README = """# {task} segmentation

{description} A MONAI bundle exported by dgseg; for research, not a medical device.

From this folder:

    python -m monai.bundle run inference --config_file configs/inference.json --dataset_dir SCANS --output_dir OUT

`configs/metadata.json` lists the packages that it needs. MONAI runs this folder's configs and code, so do that only
with a bundle that you trust. `dgseg predict --model` reads only its plan and weights.

## Scores

{scores}

## Training data and terms

The licence covers the code. The weights carry the terms of the data that trained them.

{credits}
"""


class Credit(Schema):
    data: str
    credit: str
    terms: str


class Card(Schema):
    """`authors` and `scores` are a sentence each."""

    authors: str = _NOT_STATED
    credits: list[Credit]
    scores: str

    @classmethod
    def of(cls, model: ModelFolder) -> "Card":
        """A model that has trained on a shipped one's images, as by fine-tuning it, owes that data the same credit."""
        credits, digest = [], sha256_of(model.weights)
        for shipped in map(find_model, DEFAULT_MODELS.values()):
            if set(shipped.provenance.fingerprints).isdisjoint(model.provenance.fingerprints):
                continue
            card = cls._stored(shipped)
            if sha256_of(shipped.weights) == digest:
                return card
            credits += card.credits
        return cls(credits=credits, scores=_scores_of_run(model))

    @classmethod
    def _stored(cls, model: ModelFolder) -> "Card":
        path = model.weights.with_name(_CARD_FILE)
        return cls.read(read_record(path), path)

    def metadata(self) -> dict[str, str]:
        """Its entries of `metadata.json`."""
        sources = {"data_source": "; ".join(credit.data for credit in self.credits)} if self.credits else {}
        return {"authors": self.authors, "copyright": "See docs/README.md", **sources}

    def readme(self, task: str, description: str) -> str:
        credits = "Whoever hands this model on should name its own training data here."
        if self.credits:
            table = tabulate([credit.model_dump() for credit in self.credits], "keys", "github")
            credits = f"These public images and labels went into it, and are the work of the people named.\n\n{table}"
        return _README.format(task=task, description=description, scores=self.scores, credits=credits)


def _scores_of_run(model: ModelFolder) -> str:
    """Means alone: the rows name sites and cases."""
    path, by_structure = model.root / METRICS_FILE, defaultdict(list)
    # Weights that MONAI Label has replaced are no longer the ones that were scored.
    if path.exists() and not (model.weights.parent / "previous").exists():
        for row in csv.DictReader(path.read_text("utf-8").splitlines()):
            if row.get("seen_in_training") == "0":
                by_structure[row["structure"]].append(100 * float(row["dice"]))
    means = [f"{name} {fmean(dice):.1f} ({len(dice)} cases)" for name, dice in by_structure.items()]
    return f"Mean Dice on held-out cases: {'; '.join(means)}." if means else "It has no held-out score."
