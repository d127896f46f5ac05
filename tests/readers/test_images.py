"""`data.images`, with a picture's mean colour in place of the pretrained network."""

import sys

import numpy as np
import pytest
from PIL import Image

from recsys.core.errors import UserError
from recsys.core.settings import DataSettings
from recsys.data.dataset import load_dataset
from recsys.data.readers import images

LOG = "user,item\n" + "".join(f"u{user},{item}\n" for user in range(3) for item in ("007", "a.b", "bare"))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "pictures").mkdir()
    for name, colour in {"007.PNG": (30, 40, 0), "a.b.bmp": (0, 0, 9), "unsold.png": (1, 1, 1)}.items():
        Image.new("RGB", (4, 4), colour).save(tmp_path / "pictures" / name)
    for name in ("notes.txt", "._007.png"):
        (tmp_path / "pictures" / name).write_text("no picture")
    return tmp_path / "pictures"


@pytest.fixture
def encoded(monkeypatch):
    """The pictures that went through the network."""
    seen = []

    def mean_colours(batch):
        seen.extend(batch)
        return np.stack([np.asarray(picture, np.float32).mean((0, 1)) for picture in batch])

    monkeypatch.setattr(images, "load_network", lambda name: mean_colours)
    return seen


def vectors(items):
    return dict(zip(items["item"].to_pylist(), items["vector"].to_pylist(), strict=True))


def test_pictures_become_the_unit_vectors_of_the_items_they_are_named_for(load, folder, encoded):
    log = load(LOG, images=str(folder))
    assert vectors(log.items) == {"007": pytest.approx([0.6, 0.8, 0]), "a.b": [0, 0, 1]}
    assert any("1 of the log's 3 items" in note for note in log.notes)


def test_only_a_changed_picture_or_network_is_encoded_again(write, folder, encoded):
    def prepared(**settings):
        return vectors(load_dataset(DataSettings(path=path, images=str(folder), **settings)).items)

    path = write("log.csv", LOG)
    assert prepared()["bare"] is None and len(encoded) == 2
    Image.new("RGB", (4, 4), (9, 0, 0)).save(folder / "a.b.bmp")
    assert prepared()["a.b"] == [1, 0, 0] and len(encoded) == 3
    prepared(image_model="another")
    assert len(encoded) == 5


def test_a_transparent_background_is_white(load, folder, encoded):
    Image.new("RGBA", (4, 4), (9, 0, 0, 0)).save(folder / "bare.png")
    assert vectors(load(LOG, images=str(folder)).items)["bare"] == pytest.approx([3**-0.5] * 3)


@pytest.mark.parametrize(
    ("name", "message"), [("bare.jpg", "bare.jpg cannot be read as a picture"), ("007.jpg", "the same item's")]
)
def test_a_bad_file_is_named(load, folder, encoded, name, message):
    (folder / name).write_text("no picture")
    with pytest.raises(UserError, match=message):
        load(LOG, images=str(folder))


def test_bad_settings_are_explained(load, write, folder, encoded):
    for log, settings, message in [
        (LOG, {"images": str(folder / "absent")}, "not a folder"),
        (LOG, {"images": str(folder.parent)}, "no file that ends in"),
        (LOG, {"images": str(folder), "vectors": write("v.csv", "item,x,y\n007,1,2\n")}, "Leave one out"),
        ("user,item\nu,7\nv,8\n", {"images": str(folder)}, "'007.PNG', and the log's ids look like '7'"),
    ]:
        with pytest.raises(UserError, match=message):
            load(log, **settings)


def test_the_missing_extra_is_named(load, folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(UserError, match=r"recsys-lightning\[images\]"):
        load(LOG, images=str(folder))
