"""Pictures of items to unit vectors, through a pretrained network. Each picture is encoded once."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from tqdm import tqdm

from recsys.core.errors import UserError
from recsys.core.files import atomically
from recsys.core.paths import cache_root
from recsys.core.source import Source
from recsys.data.log import Log
from recsys.data.readers.locate import pictures
from recsys.data.readers.sheet import Sheet
from recsys.data.readers.side import add_vectors

PICTURES_AT_ONCE = 16


def add_images(log: Log, source: Source) -> None:
    if "item" not in log.events.column_names:
        raise UserError("data.images shows items, but the log has none. Set data.columns.item.")
    found, items = pictures(source), pc.unique(log.events["item"]).cast(pa.string()).to_pylist()
    shown = [item for item in items if item in found]
    if not shown:
        raise UserError(
            "data.images has no picture of the log's items: its files are named like "
            f"{next(iter(found.values())).name!r}, and the log's ids look like {items[0]!r}. "
            "Name each picture by its item's id."
        )
    paths = [found[item] for item in shown]
    vectors = unit_vectors(paths, source.image_model)
    table = pa.table({"item": shown, "vector": pa.FixedSizeListArray.from_arrays(vectors.ravel(), len(vectors[0]))})
    add_vectors(log, Sheet(paths[0].parent, table, lambda row: str(paths[row])), source)
    log.used["vector"] = f"pictures through {source.image_model}"


def unit_vectors(paths: list[Path], model: str) -> np.ndarray:
    """The cache goes by the network's name and a picture's bytes, so an interrupted run loses nothing."""
    folder = cache_root() / "images" / xxhash.xxh3_64_hexdigest(model.encode())
    cached = [folder / f"{xxhash.xxh3_128_hexdigest(path.read_bytes())}.npy" for path in paths]
    missing = list({file: path for file, path in zip(cached, paths, strict=True) if not file.exists()}.items())
    if missing:
        encode = load_network(model)
        folder.mkdir(parents=True, exist_ok=True)
        for start in tqdm(range(0, len(missing), PICTURES_AT_ONCE), "pictures", leave=False, disable=None):
            files, batch = zip(*missing[start : start + PICTURES_AT_ONCE], strict=True)
            for file, vector in zip(files, encode([_open(path) for path in batch]), strict=True):
                with atomically(file) as draft, draft.open("wb") as stream:
                    np.save(stream, vector / (np.linalg.norm(vector) or 1))
    return np.stack([np.load(file) for file in cached])


def load_network(name: str) -> Callable[[list[Any]], np.ndarray]:
    """A function from RGB pictures to the network's last pooled layer."""
    import torch

    try:
        from transformers import AutoImageProcessor, AutoModel
        from transformers.utils import logging
    except ImportError:
        raise UserError("data.images needs an extra: pip install 'recsys-lightning[images]'") from None
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # or it reports the classifier's weights as unused
    try:
        options = {"trust_remote_code": False}
        processor = AutoImageProcessor.from_pretrained(name, **options)
        network = AutoModel.from_pretrained(name, **options).float().eval()
    except (OSError, ValueError, ImportError) as error:
        raise UserError(f"data.image_model={name} could not be loaded as an image network: {error}") from None
    finally:
        logging.set_verbosity(verbosity)
    if network.main_input_name != "pixel_values":
        raise UserError(f"data.image_model={name} needs more than a picture. Choose a CNN.")

    @torch.inference_mode()
    def encode(batch: list[Any]) -> np.ndarray:
        pooled = network(processor(batch, return_tensors="pt").pixel_values).get("pooler_output")
        if pooled is None:
            raise UserError(f"data.image_model={name} has no pooled output. Choose a CNN.")
        return pooled.flatten(1).numpy()

    return encode


def _open(path: Path) -> Any:
    """Upright, and with anything transparent on white."""
    from PIL import Image, ImageOps

    try:
        with Image.open(path) as file:
            picture = ImageOps.exif_transpose(file).convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise UserError(f"data.images: {path} cannot be read as a picture ({error}). Replace or remove it.") from None
    return Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")
