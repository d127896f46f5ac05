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
class Download:
    url: str
    checksum: str | None = None
    name: str | None = None


@dataclass(frozen=True)
class Dataset:
    layouts: list[Layout]
    """The first whose files are present is read."""
    home: str | None = None
    """Where people get it. None for a format, which needs `data.path`."""
    downloads: list[Download] = field(default_factory=list)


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
        # GROCERY
    ),
    "beauty": Dataset(
        _amazon("Beauty", _counts(198_502, 22_363, 12_101)),
        "https://jmcauley.ucsd.edu/data/amazon/",
        [
            Download(f"{_SNAP}/amazon/productGraph/categoryFiles/{name}.json.gz")
            for name in ("reviews_Beauty_5", "meta_Beauty")
        ],
    ),
    "ml-100k": Dataset(
        [Layout(movielens.read_100k, {"log": "u.data"}, {"movies": "u.item", "people": "u.user"}, _ML_100K)],
        "https://grouplens.org/datasets/movielens/100k/",
        [Download(f"{_GROUPLENS}/ml-100k.zip")],
    ),
    "ml-100k-atomic": Dataset(
        [Layout(movielens.read_100k_atomic, {"log": "*.inter"}, _ATOMIC, _ML_100K)],
        "https://github.com/RUCAIBox/RecBole",
        # ATOMIC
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
        [Download(f"{_GROUPLENS}/ml-1m.zip")],
    ),
    "ml-1m-sasrec": Dataset(
        [Layout(movielens.read_sasrec, {"log": "ml-1m.txt"}, published=_counts(999_611, 6_040, 3_416))],
        "https://github.com/kang205/SASRec",
        # SASREC
    ),
    "ml-latest-small": Dataset(
        [
            Layout(
                movielens.read_latest,
                {"log": "ratings.csv"},
                {"movies": "movies.csv"},
                _counts(100_836, 610, 9_724),
            )
        ],
        "https://grouplens.org/datasets/movielens/latest/",
        [Download(f"{_GROUPLENS}/ml-latest-small.zip")],
    ),
    "yoochoose": Dataset(
        [Layout(sessions.read_yoochoose, {"log": "yoochoose-clicks.dat"}, published={"events": 33_003_944})],
        "https://www.kaggle.com/datasets/chadgostopp/recsys-challenge-2015",
    ),
    "yoochoose-1-64": Dataset(
        [Layout(sessions.read_session_lines, _SESSIONS, published={"events": 557_248})], _SR_GNN
    ),
    "diginetica": Dataset(
        [
            Layout(sessions.read_session_lines, _SESSIONS, published={"events": 982_961, "items": 43_097}),
            Layout(
                sessions.read_item_views, {"log": "train-item-views.csv"}, published={"events": 1_235_380}
            ),
        ],
        "https://competitions.codalab.org/competitions/11161",
    ),
    "frappe": Dataset(
        [
            Layout(toolkits.read_frappe, _LIBFM, _LIBFM_VALID, _counts(288_609, 957, 4_082)),
            Layout(toolkits.read_frappe, {"log": "frappe.libfm"}, published=_counts(288_609, 957, 4_082)),
        ],
        "https://github.com/hexiangnan/neural_factorization_machine",
        # FRAPPE
    ),
    "criteo": Dataset(
        [Layout(clicks.read_criteo, {"log": "train.txt"}, published={"events": 45_840_617})],
        "https://ailab.criteo.com/ressources/ (the Kaggle Display Advertising Challenge)",
    ),
    "avazu": Dataset(
        [
            Layout(clicks.read_avazu, {"log": name}, published={"events": 40_428_967})
            for name in ("train", "train.csv")
        ],
        "https://www.kaggle.com/c/avazu-ctr-prediction/data",
    ),
    "open-bandit": Dataset(
        [
            Layout(clicks.read_open_bandit, {"log": "all.csv"}, {"item_context": "item_context.csv"}),
            Layout(
                clicks.read_open_bandit, {"log": "random.csv"}, {"item_context": "{stem}_item_context.csv"}
            ),
        ],
        "https://github.com/st-tech/zr-obp",
        # BANDIT
    ),
    "gowalla": Dataset(
        [
            Layout(
                sessions.read_gowalla, {"log": "*owalla_totalCheckins.txt"}, published={"events": 6_442_892}
            )
        ],
        f"{_SNAP}/loc-gowalla.html",
        [Download(f"{_SNAP}/loc-gowalla_totalCheckins.txt.gz")],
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
        [Download("http://mtg.upf.edu/static/datasets/last.fm/lastfm-dataset-1K.tar.gz")],
    ),
}
