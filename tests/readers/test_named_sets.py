"""Each published format, on invented rows; then the real files, where they are at hand."""

import pytest

from recsys.core.errors import UserError

SECOND = 10**9


def triples(log):
    return [tuple(row.values()) for row in log.relations.to_pylist()]


def test_rechorus(write, read, tmp_path):
    write("r/train.csv", "user_id\titem_id\ttime\tc_hour_c\n1\t1\t10\t3\n")
    write("r/dev.csv.gz", "user_id\titem_id\ttime\tc_hour_c\tneg_items\n1\t2\t20\t4\t[3, 3]\n")
    write("r/test.csv", "user_id\titem_id\ttime\tc_hour_c\tneg_items\n1\t3\t30\t5\t[1, 2]\n")
    write("r/item_meta.csv", "item_id\ti_category\ti_size_f\tr_sequel\n1\t0\t2\t[2, 3]\n2\t4\t3\t[]\n3\t4\t1\t[1]\n")
    log = read("rechorus", path=str(tmp_path / "r"))
    assert log.events["part"].to_pylist() == [0, 1, 2]
    assert log.events["negatives"].to_pylist() == [None, ["3", "3"], ["1", "2"]]
    assert log.context.to_pydict() == {"c_hour_c": ["3", "4", "5"]}
    assert log.items.to_pylist()[0] == {"item": "1", "category": ["0"], "i_size_f": 2.0}
    assert triples(log) == [("1", "sequel", "2"), ("1", "sequel", "3"), ("3", "sequel", "1")]


def test_atomic(write, read, tmp_path):
    write("a/x.inter", "user_id:token\titem_id:token\ttimestamp:float\nu\t1\t5.0\nu\t2\t6.5\n")
    write("a/x.item", "item_id:token\tmovie_title:token_seq\tclass:token_seq\n1\tA B\tx y\n2\tC\tz\n")
    write("a/x.user", "user_id:token\tage:token\theight:float\nu\t30\t1.5\n")
    write("a/x.kg", "head_id:token\trelation_id:token\ttail_id:token\ne1\tby\t2\n2\tmade\te2\n")
    write("a/x.link", "item_id:token\tentity_id:token\n1\te1\n2\te2\n3\te2\n")
    log = read("atomic", path=str(tmp_path / "a"), features=["age", "height"])
    assert log.events["time"].to_pylist() == [5 * SECOND, 6.5 * SECOND]
    assert log.items.to_pylist()[0] == {"item": "1", "title": "A B", "category": ["x", "y"]}
    assert log.users.to_pylist() == [{"user": "u", "age": "30", "height": 1.5}]
    assert triples(log) == [("1", "by", "entity:2"), ("entity:2", "made", "2"), ("entity:2", "made", "3")]


def test_atomic_files_that_come_split(write, read, tmp_path):
    for part in ("train", "valid", "test"):
        write(f"a/x.{part}.inter", f"user_id:token\titem_id:token\nu\t{part}\n")
    events = read("atomic", path=str(tmp_path / "a")).events.to_pydict()
    assert (events["item"], events["part"]) == (["train", "valid", "test"], [0, 1, 2])


def test_libfm(write, read):
    log = read("libfm", path=write("a.libfm", "4.5 0:1 7:1 9:1 12:0.5\n1 1:1 8:1 10:1 12:1\n"))
    assert log.events.to_pydict() == {"user": ["0", "1"], "item": ["7", "8"], "rating": [4.5, 1]}
    assert log.context.to_pydict() == {"field_3": ["9", "10"], "field_4": [0.5, 1]}
    for row, message in [
        ("1 0:1", "line 3.*2 index:value"),
        ("1 0:1 x", "line 3, column item"),
        ("1 0:2 1:1", "weights"),
    ]:
        with pytest.raises(UserError, match=message):
            read("libfm", path=write("a.libfm", "1 0:1 1:1\n" * 2 + row))


def test_frappe(write, read):
    for part, label in {"train": -1, "validation": 1, "test": -1}.items():
        write(f"data/frappe/frappe.{part}.libfm", f"{label} " + " ".join(f"{n}:1" for n in range(10)))
    log = read("frappe")
    assert log.events.to_pydict() == {"user": ["0"] * 3, "item": ["1"] * 3, "label": [0, 1, 0], "part": [0, 1, 2]}
    assert list(log.context.to_pylist()[0].values()) == list("23456789")


@pytest.mark.parametrize(("name", "category"), [("beauty", "Beauty"), ("grocery", "Grocery_and_Gourmet_Food")])
def test_amazon_dumps(write, read, name, category):
    review = '{"reviewerID": "U", "asin": "%s", "helpful": [0, 0], "overall": 5.0, "unixReviewTime": 1400000000}\n'
    write(f"data/{name}/reviews_{category}_5.json.gz", review % "001" + review % "B2")
    products = [
        {"asin": "X", "title": "Never reviewed"},
        {
            "asin": "001",
            "title": 'Ann\'s "best"',
            "categories": [["All", "Hair", "Combs"]],
            "price": 2.5,
            "related": {"also_bought": ["X", "B2"], "also_viewed": ["B2"]},
        },
        {"asin": "B2", "categories": [["All"]]},
    ]
    write(f"data/{name}/meta_{category}.json.gz", "\n".join(map(repr, products)))
    log = read(name, features=["price"])
    assert log.events.to_pylist()[0] == {"user": "U", "item": "001", "time": 1400000000 * SECOND, "rating": 5}
    assert log.items.to_pylist() == [
        {"item": "001", "title": 'Ann\'s "best"', "category": ["Hair"], "price": 2.5},
        {"item": "B2", "title": None, "category": [], "price": None},
    ]
    assert triples(log) == [("001", "complement", "B2"), ("001", "substitute", "B2")]


def test_movielens(write, read):
    write("data/ml-100k/u.data", "1\t2\t3\t900000000\n")
    write("data/ml-100k/u.item", "2|Café (1990)|||url|0|1|0|1" + "|0" * 15, "latin-1")
    write("data/ml-100k/u.user", "1|30|F|cook|01234\n")
    write("data/ml-1m/ratings.dat", "1::2::3::900000000\n")
    write("data/ml-1m/movies.dat", "2::Café (1990)::Action|Animation\n", "latin-1")
    write("data/ml-1m/users.dat", "1::F::25::4::01234\n")
    write("data/ml-latest-small/ratings.csv", "userId,movieId,rating,timestamp\n1,2,3.0,900000000\n")
    write("data/ml-latest-small/movies.csv", "movieId,title,genres\n2,Café (1990),Action|Animation\n")
    for name in ("ml-100k", "ml-1m", "ml-latest-small"):
        log = read(name)
        assert log.events.to_pylist() == [{"user": "1", "item": "2", "time": 900000000 * SECOND, "rating": 3}]
        assert log.items.to_pylist() == [{"item": "2", "title": "Café (1990)", "category": ["Action", "Animation"]}]
        assert log.context is None
    assert read("ml-100k").users.to_pylist() == [
        {"user": "1", "age": 30, "gender": "F", "occupation": "cook", "zip_code": "01234"}
    ]
    log = read("ml-1m", path=write("data/ml-1m/other.csv", "user_id,item_id,rating\n1,2,5\n"), features=["age"])
    assert (log.events["rating"].to_pylist(), log.users.to_pylist()) == ([5], [{"user": "1", "age": "25"}])
    assert "1 events (published: 1,000,209)" in log.notes[0]


def test_sessions_on_lines_are_numbered_through_both_files(write, read):
    write("data/diginetica/train_sessions.txt.gz", "5 6\n\n7\n")
    write("data/diginetica/test_sessions.txt", "5 5\n")
    assert read("diginetica").events.to_pydict() == {
        "item": list("56755"),
        "session": list("11233"),
        "part": [0, 0, 0, 2, 2],
    }


@pytest.mark.parametrize(
    ("name", "file", "text", "event"),
    [
        ("ml-1m-sasrec", "ml-1m.txt", "1 2", {"user": "1", "item": "2"}),
        (
            "yoochoose",
            "yoochoose-clicks.dat",
            "4,1970-01-02T00:00:00.250Z,9,S",
            {"session": "4", "item": "9", "time": 86400.25 * SECOND},
        ),
        (
            "diginetica",
            "train-item-views.csv",
            "sessionId;userId;itemId;timeframe;eventdate\n4;NA;9;1500;1970-01-02",
            {"user": None, "session": "4", "item": "9", "time": 86401.5 * SECOND},
        ),
        (
            "gowalla",
            "loc-gowalla_totalCheckins.txt.gz",
            "0\t1970-01-02T00:00:00Z\t1.5\t-2.5\t9",
            {"user": "0", "item": "9", "time": 86400 * SECOND},
        ),
        (
            "lastfm-1k",
            "userid-timestamp-artid-artname-traid-traname.tsv",
            'user_1\t1970-01-02T00:00:00Z\t\t"Odd Band\t\tSong',
            {"user": "user_1", "item": '"Odd Band', "time": 86400 * SECOND},
        ),
    ],
)
def test_raw_logs(write, read, name, file, text, event):
    write(f"data/{name}/{file}", text)
    assert read(name).events.to_pylist() == [event]


def test_a_bad_time_in_a_raw_log_is_located(write, read):
    with pytest.raises(UserError, match="line 2, column time"):
        read("yoochoose", path=write("clicks.dat", "1,2014-04-01T00:00:00.000Z,2,0\n1,never,2,0\n"))


def test_criteo_and_avazu(write, read):
    write("data/criteo/train.txt", "\t".join(["1", "-1", *[""] * 12, "00001234", "1e345678", *[""] * 24]))
    log = read("criteo")
    row = log.context.to_pylist()[0]
    assert (len(row), row["I1"], row["I2"], row["C1"], row["C2"]) == (39, -1, None, "00001234", "1e345678")
    assert log.events.to_pylist() == [{"label": 1}]
    write("data/avazu/train.gz", "id,click,hour,C1,site_id\n1,0,70010201,1005,ab\n")
    log = read("avazu")
    assert log.events.to_pylist() == [{"time": 25 * 3600 * SECOND, "label": 0}]
    assert log.context.to_pylist() == [{"C1": "1005", "site_id": "ab"}]


def test_open_bandit(write, read):
    users, items = (",".join(f"{who}_feature_{n}" for n in range(4)) for who in ("user", "item"))
    path = write(
        "bts.csv", f",timestamp,item_id,position,click,propensity_score,{users}\n0,1970-01-02,3,1,1,0.25,a,b,c,d\n"
    )
    write("bts_item_context.csv", f",item_id,{items}\n0,3,-0.5,e,f,g\n")
    log = read("open-bandit", path=path)
    assert log.events.to_pylist() == [{"item": "3", "time": 86400 * SECOND, "label": 1, "propensity": 0.25}]
    assert list(log.context.to_pylist()[0].values()) == ["1", "a", "b", "c", "d"]
    assert list(log.items.to_pylist()[0].values()) == ["3", -0.5, "e", "f", "g"]


@pytest.mark.parametrize(
    ("name", "events"),
    [
        ("grocery", 151_254),
        ("beauty", 198_502),
        ("ml-100k", 100_000),
        ("ml-100k-atomic", 100_000),
        ("ml-1m-sasrec", 999_611),
        ("ml-latest-small", 100_836),
        ("yoochoose-1-64", 557_248),
        ("frappe", 288_609),
    ],
)
def test_real_files_have_the_published_counts(real, read, name, events):
    log = read(name, path=real(name))
    assert (log.events.num_rows, log.notes) == (events, [])
