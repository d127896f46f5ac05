"""Every value of `data=`: the files it needs, their reader, where they are published and their counts."""

from collections.abc import Callable
from dataclasses import dataclass, field

from recsys.core.source import Source
from recsys.data.log import Log
from recsys.data.readers import amazon, clicks, movielens, sessions, toolkits
from recsys.data.readers.events import Files, read_file


@dataclass(frozen=True)
class Layout:
    """Files by what they hold, as glob patterns. Each may also be gzipped. {stem} is the log's own name."""

    read: Callable[[Source, Files], Log]
    needs: dict[str, str]
    extras: dict[str, str] = field(default_factory=dict)
    published: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Dataset:
    layouts: list[Layout]
    """The first whose files are present is read."""
    home: str | None = None
    """Where people get it. None for a format, which needs `data.path`."""
    downloads: dict[str, str | None] = field(default_factory=dict)
    """Each address, and its SHA-256 where one is known."""


def _fetch(base: str, *names: str) -> dict[str, str | None]:
    return {f"{base}/{name}": _SHA256.get(name) for name in names}


def _counts(events: int, users: int, items: int) -> dict[str, int]:
    return {"events": events, "users": users, "items": items}


def _rechorus(published: dict[str, int]) -> Layout:
    needs = {"log": "train.csv", "valid": "dev.csv", "test": "test.csv"}
    return Layout(toolkits.read_rechorus, needs, _META, published)


def _amazon(category: str, published: dict[str, int]) -> list[Layout]:
    reviews, meta = {"log": f"reviews_{category}_5.json"}, {"meta": f"meta_{category}.json"}
    return [
        _rechorus(published),
        Layout(toolkits.read_rechorus, {"log": "interactions.tsv"}, _META, published),
        Layout(amazon.read_amazon, reviews, meta, published),
    ]


_SHA256 = {
    # As TensorFlow Datasets lists them.
    "ml-100k.zip": "50d2a982c66986937beb9ffb3aa76efe955bf3d5c6b761f4e3a7cd717c6a3229",
    "ml-1m.zip": "a6898adb50b9ca05aa231689da44c217cb524e7ebd39d264c56e2832f2c54e20",
    "ml-latest-small.zip": "696d65a3dfceac7c45750ad32df2c259311949efec81f0f144fdfb91ebc9e436",
    # Computed from exact copies of SASRec's file and of ReChorus's Grocery files.
    "ml-1m.txt": "b725f3acb3986fe3130bffd1e77a74d182a1f51799567a236dbd60270f95b0a2",
    "train.csv": "75847958fbcfec35dd0a20bda43432c22a5d7e5b5fe571fef0b25ff580b475f4",
    "dev.csv": "39a17a018a883991cce4404a0e9d38bc7f1fda09fb8fafabd3b3e5811fdb9c80",
    "test.csv": "3e0ac1cf6acc4e4a96964e7334a0a2f592097197ad36f25dc6b336154f834aa4",
    "item_meta.csv": "35a7d55fb7024b3cf7937cbc424762bc1cb5ef1f41d49f5955011effcebf144c",
}
_META = {"item_meta": "item_meta.csv", "user_meta": "user_meta.csv", "titles": "item_titles.tsv"}
_ATOMIC = {kind: f"*.{kind}" for kind in ("item", "user", "kg", "link")}
_SESSIONS = {"log": "train_sessions.txt", "test": "test_sessions.txt"}
_LIBFM = {"log": "*train.libfm", "test": "*test.libfm"}
_LIBFM_VALID = {"valid": "*valid*.libfm"}
_ML_100K = _counts(100_000, 943, 1_682)
_GROUPLENS = "https://files.grouplens.org/datasets/movielens"
_SNAP = "https://snap.stanford.edu/data"
_GITHUB = "https://raw.githubusercontent.com"
_SR_GNN = "the SR-GNN benchmark (https://github.com/CRIPAC-DIG/SR-GNN), written as one session a line"

DATASETS = {
    "file": Dataset([Layout(read_file, {"log": "*"})]),
    "rechorus": Dataset([_rechorus({})]),
    "atomic": Dataset(
        [
            Layout(
                toolkits.read_atomic,
                {"log": "*.train.inter", "test": "*.test.inter"},
                _ATOMIC | {"valid": "*.valid.inter"},
            ),
            Layout(toolkits.read_atomic, {"log": "*.inter"}, _ATOMIC),
        ]
    ),
    "libfm": Dataset(
        [Layout(toolkits.read_libfm, _LIBFM, _LIBFM_VALID), Layout(toolkits.read_libfm, {"log": "*.libfm"})]
    ),
    "grocery": Dataset(
        _amazon("Grocery_and_Gourmet_Food", _counts(151_254, 14_681, 8_713)),
        "https://github.com/THUwangcy/ReChorus",
        _fetch(
            f"{_GITHUB}/THUwangcy/ReChorus/e58d752/data/Grocery_and_Gourmet_Food",
            "train.csv",
            "dev.csv",
            "test.csv",
            "item_meta.csv",
        ),
    ),
    "beauty": Dataset(
        _amazon("Beauty", _counts(198_502, 22_363, 12_101)),
        "https://jmcauley.ucsd.edu/data/amazon/index_2014.html",
        _fetch(f"{_SNAP}/amazon/productGraph/categoryFiles", "reviews_Beauty_5.json.gz", "meta_Beauty.json.gz"),
    ),
    "ml-100k": Dataset(
        [Layout(movielens.read_100k, {"log": "u.data"}, {"movies": "u.item", "people": "u.user"}, _ML_100K)],
        "https://grouplens.org/datasets/movielens/100k/",
        _fetch(_GROUPLENS, "ml-100k.zip"),
    ),
    "ml-100k-atomic": Dataset(
        [Layout(movielens.read_100k_atomic, {"log": "*.inter"}, _ATOMIC, _ML_100K)],
        "https://github.com/RUCAIBox/RecBole",
        _fetch(
            f"{_GITHUB}/RUCAIBox/RecBole/master/dataset/ml-100k", *(f"ml-100k.{kind}" for kind in ("inter", *_ATOMIC))
        ),
    ),
    "ml-1m": Dataset(
        [
            Layout(
                movielens.read_1m,
                {"log": "ratings.dat"},
                {"movies": "movies.dat", "people": "users.dat"},
                _counts(1_000_209, 6_040, 3_706),
            )
        ],
        "https://grouplens.org/datasets/movielens/1m/",
        _fetch(_GROUPLENS, "ml-1m.zip"),
    ),
    "ml-1m-sasrec": Dataset(
        [Layout(movielens.read_sasrec, {"log": "ml-1m.txt"}, published=_counts(999_611, 6_040, 3_416))],
        "https://github.com/kang205/SASRec",
        _fetch(f"{_GITHUB}/kang205/SASRec/master/data", "ml-1m.txt"),
    ),
    "ml-latest-small": Dataset(
        [Layout(movielens.read_latest, {"log": "ratings.csv"}, {"movies": "movies.csv"}, _counts(100_836, 610, 9_724))],
        "https://grouplens.org/datasets/movielens/latest/",
        _fetch(_GROUPLENS, "ml-latest-small.zip"),
    ),
    "yoochoose": Dataset(
        [Layout(sessions.read_yoochoose, {"log": "yoochoose-clicks.dat"}, published={"events": 33_003_944})],
        "https://www.kaggle.com/datasets/chadgostopp/recsys-challenge-2015",
    ),
    "yoochoose-1-64": Dataset([Layout(sessions.read_session_lines, _SESSIONS, published={"events": 557_248})], _SR_GNN),
    "diginetica": Dataset(
        [
            Layout(sessions.read_session_lines, _SESSIONS, published={"events": 982_961, "items": 43_097}),
            Layout(sessions.read_item_views, {"log": "train-item-views.csv"}, published={"events": 1_235_380}),
        ],
        "https://competitions.codalab.org/competitions/11161",
    ),
    "frappe": Dataset(
        [
            Layout(toolkits.read_frappe, _LIBFM, _LIBFM_VALID, _counts(288_609, 957, 4_082)),
            Layout(toolkits.read_frappe, {"log": "frappe.libfm"}, published=_counts(288_609, 957, 4_082)),
        ],
        "https://github.com/hexiangnan/neural_factorization_machine",
        _fetch(
            f"{_GITHUB}/hexiangnan/neural_factorization_machine/master/data/frappe",
            *(f"frappe.{part}.libfm" for part in ("train", "validation", "test")),
        ),
    ),
    "criteo": Dataset(
        [Layout(clicks.read_criteo, {"log": "train.txt"}, published={"events": 45_840_617})],
        "https://ailab.criteo.com/ressources/ (the Kaggle Display Advertising Challenge)",
    ),
    "avazu": Dataset(
        [Layout(clicks.read_avazu, {"log": name}, published={"events": 40_428_967}) for name in ("train", "train.csv")],
        "https://www.kaggle.com/c/avazu-ctr-prediction/data",
    ),
    "open-bandit": Dataset(
        [
            Layout(clicks.read_open_bandit, {"log": "all.csv"}, {"item_context": "item_context.csv"}),
            Layout(clicks.read_open_bandit, {"log": "random.csv"}, {"item_context": "{stem}_item_context.csv"}),
        ],
        "https://github.com/st-tech/zr-obp",
        _fetch(f"{_GITHUB}/st-tech/zr-obp/master/obd/random/all", "all.csv", "item_context.csv"),
    ),
    "gowalla": Dataset(
        [Layout(sessions.read_gowalla, {"log": "*owalla_totalCheckins.txt"}, published={"events": 6_442_892})],
        f"{_SNAP}/loc-gowalla.html",
        _fetch(_SNAP, "loc-gowalla_totalCheckins.txt.gz"),
    ),
    "lastfm-1k": Dataset(
        [
            Layout(
                sessions.read_lastfm,
                {"log": "userid-timestamp-artid-artname-traid-traname.tsv"},
                published={"events": 19_150_868, "users": 992},
            )
        ],
        "http://ocelma.net/MusicRecommendationDataset/lastfm-1K.html",
        _fetch("http://mtg.upf.edu/static/datasets/last.fm", "lastfm-dataset-1K.tar.gz"),
    ),
}
