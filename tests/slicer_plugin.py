"""What 3D Slicer's MONAILabel module does for each button, through the client that it ships."""

import json
import time
from pathlib import Path

import numpy as np
import SimpleITK
from monailabel.client import MONAILabelClient


def load_volume(path):
    """Slicer reads with ITK, and makes a picture a volume of one slice."""
    image = SimpleITK.ReadImage(path)
    return SimpleITK.JoinSeries([image]) if image.GetDimension() == 2 else image


class Plugin:
    """`segments` maps each name to a boolean (X, Y, Z) array on the grid of `volume`."""

    def __init__(self, http, folder):
        self.client, self.folder = MONAILabelClient(str(http.base_url), str(folder), "user-xyz"), folder
        self.info = self.client.info()

    def listed_models(self):
        return [name for name, model in self.info["models"].items() if model["type"] in ("segmentation", "detection")]

    def next_sample(self, strategy="least_confident"):
        sample = self.client.next_sample(strategy, {})
        self.open(Path(sample["path"]))
        return sample

    def open(self, path):
        self.image, self.volume = path.name.split(".")[0], load_volume(path)
        self.segments = {name: np.zeros(self.volume.GetSize(), bool) for name in self.info["labels"]}

    def run(self, model):
        """Segments are filled by position, and only those that exist. A JSON reply is loaded as markups."""
        asked = {**self._options("models", model), "result_extension": ".nrrd", "result_dtype": "uint8"}
        file, reply = self.client.infer(model, self.image, asked)
        if file.endswith(".json"):
            return json.loads(Path(file).read_text())["markups"]
        labels = reply.get("label_names") or self.info["models"][model]["labels"]
        served = SimpleITK.ReadImage(file)
        assert served.GetPixelID() == SimpleITK.sitkUInt8
        assert served.GetSize() == self.volume.GetSize()
        assert served.IsSameImageGeometryAs(self.volume)
        for position, name in enumerate(sorted(labels, key=labels.get), start=1):
            if name in self.segments:
                self.segments[name] = position == SimpleITK.GetArrayFromImage(served).T
        return reply

    def submit(self, suffix=".nii.gz"):
        values = np.zeros(self.volume.GetSize(), np.int16)
        for position, segment in enumerate(self.segments.values(), start=1):
            values[segment] = position
        label = SimpleITK.GetImageFromArray(values.T)
        label.CopyInformation(self.volume)
        file = self.folder / f"label{suffix}"
        SimpleITK.WriteImage(label, file)
        label_info = [{"name": name, "idx": position} for position, name in enumerate(self.segments, start=1)]
        self.client.save_label(self.image, str(file), params={"label_info": label_info, "model": ""})

    def train(self, model):
        """For one epoch, and to its end."""
        self.client.train_start(model, {**self._options("trainers", model), "max_epochs": 1})
        deadline = time.monotonic() + 600
        while (task := self.client.train_status())["status"] in ("SUBMITTED", "RUNNING"):
            assert time.monotonic() < deadline
            time.sleep(1)
        assert task["status"] == "DONE", "\n".join(task["details"])

    def mask(self, values):
        """The segments as one array, given each name's value."""
        return sum(value * self.segments[name] for name, value in values.items())

    def _options(self, section, name):
        config = self.info[section][name]["config"]
        return {key: value[0] if isinstance(value, list) else value for key, value in config.items()}
