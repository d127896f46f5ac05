import subprocess
import sys
from datetime import datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recsys.core.errors import UserError

CLEAN = "user,item,time,rating\nann,007,1705320000,4.5\nbob,7,1705406400,3\n"
EVENTS = {
    "user": ["ann", "bob"],
    "item": ["007", "7"],
    "time": [1705320000 * 10**9, 1705406400 * 10**9],
    "rating": [4.5, 3.0],
}
HEADER, ANN, BOB = CLEAN.splitlines()
AWKWARD_IDS = ["NA", "null", "007", "7", "7.0", "1e3", "1000", "9007199254740993", "9007199254740992"]

FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "colons": CLEAN.replace(",", "::"),
    "spaces": CLEAN.replace(",", "  "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "padded fields": CLEAN.replace(",", " , "),
    "spellings": CLEAN.replace(HEADER, "UserID,Movie Id,TIMESTAMP,Stars"),
    "title": "User item report\n\n" + CLEAN,
    "padded title": "Exported,2024-01-20,,\n,,,\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": f"\n{HEADER}\n\n{ANN}\n,,,\n  \n{BOB}\n\n",
    "repeated header": f"{HEADER}\n{ANN}\n{HEADER}\n{BOB}\n",
    "trailing separators": f"{HEADER}\n{ANN},\n{BOB},\n",
    "index column": f",{HEADER}\n0,{ANN}\n1,{BOB}\n",
    "quoted": "\n".join(",".join(f'"{cell}"' for cell in line.split(",")) for line in CLEAN.splitlines()),
    "space before quote": CLEAN.replace(",007", ', "007"'),
    "date and clock": "user,item,Date,Time,rating\nann,007,15.01.2024,12:00,4.5\nbob,7,16.01.2024,12:00,3\n",
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["log.csv", "log.txt.gz"])
def test_every_form_gives_the_clean_events(load, form, name):
    assert load(FORMS[form], name).events.to_pydict() == EVENTS


def test_types_and_the_record_of_columns(load):
    log = load("visitor,sku,ts,stars,click,visit,note\na,x,1,2,yes,s,hi\n,y,2,3,-1,,\n")
    assert [str(field.type) for field in log.events.schema] == [*["string"] * 3, "int64", "float", "int8"]
    assert log.events["user"].to_pylist() == ["a", None]
    assert log.events["label"].to_pylist() == [1, 0]
    assert (log.used["item"], log.ignored, log.context) == ("sku", ["note"], None)


def test_ids_stay_as_typed(load):
    csv = "user,item\n" + "".join(f"#u,{item}\n" for item in AWKWARD_IDS)
    assert load(csv).events["item"].to_pylist() == AWKWARD_IDS
    jsonl = "".join(f'{{"user": 1, "item": {item}}}\n' for item in ('"007"', 7, "1e3", 2**64 + 1, '"NA"'))
    assert load(jsonl, "log.jsonl").events["item"].to_pylist() == ["007", "7", "1e3", str(2**64 + 1), "NA"]


def test_a_column_of_ids_written_as_floats_loses_the_fraction(load):
    assert load("user,item\n7.0,a\n,b\n10.0,c\n").events["user"].to_pylist() == ["7", None, "10"]


def test_parquet_json_and_workbook(load, read, tmp_path):
    times = [datetime(2024, 1, 15, 12), datetime(2024, 1, 16, 12)]
    table = pa.table(EVENTS | {"time": times, "user": pa.array(EVENTS["user"]).dictionary_encode()})
    pq.write_table(table, tmp_path / "log.parquet")
    assert read(path=str(tmp_path / "log.parquet")).events.to_pydict() == EVENTS

    jsonl = (
        '{"user": {"id": "ann"}, "item": "007", "time": 1705320000, "rating": 4.5}\n\n'
        '{"rating": "3", "user": {"id": "bob"}, "item": 7, "time": 1705406400.0, "more": [1]}\n'
    )
    assert load(jsonl, "log.jsonl.gz").events.to_pydict() == EVENTS

    book = openpyxl.Workbook()
    book.active.append(["Notes on the export"])
    page = book.create_sheet("January")
    for row in [["Ratings"], [], list(EVENTS), ["ann", "007", times[0], 4.5], [], ["bob", 7, times[1], 3]]:
        page.append(row)
    book.save(path := str(tmp_path / "log.xlsx"))
    assert read(path=path).events.to_pydict() == EVENTS

    book.copy_worksheet(page)["D6"] = "good"
    book.save(path)
    with pytest.raises(UserError, match="January Copy. Set data.sheet"):
        read(path=path)
    assert read(path=path, sheet="january").events.to_pydict() == EVENTS
    with pytest.raises(UserError, match="sheet January Copy, row 6, column rating: 'good'"):
        read(path=path, sheet="January Copy")


def test_a_merged_cell_holds_for_each_of_its_rows(read, tmp_path):
    book = openpyxl.Workbook()
    for row in [[], [None, "user", "item"], [None, "ann", 1], [None, None, 2], [], [None, None, 3]]:
        book.active.append(row)
    book.active.merge_cells("B3:B5")
    book.save(path := str(tmp_path / "log.xlsx"))
    assert read(path=path).events.to_pydict() == {"user": ["ann", "ann", None], "item": ["1", "2", "3"]}


def test_settings_for_unusual_files(load, read, write):
    assert load(f"{ANN}\n{BOB}\n", header=list(EVENTS)).events.to_pydict() == EVENTS
    for separator in ("~", "§"):
        assert load(CLEAN.replace(",", separator), separator=separator).events.to_pydict() == EVENTS
    log = load(CLEAN.replace("user,item", "item,what"), columns={"user": "item", "item": "What", "rating": "none"})
    assert log.events.select(["user", "item"]).to_pydict() == {"user": ["ann", "bob"], "item": ["007", "7"]}
    assert log.ignored == ["rating"]
    assert load('user,item\na,"x\nb,y\n', quotes=False).events["item"].to_pylist() == ['"x', "y"]
    for encoding in ("cp1252", "utf-16"):
        path = write("other.csv", "user,item\n" + "a,b\n" * 5000 + "zoë,b\n", encoding)
        with pytest.raises(UserError, match="data.encoding"):
            read(path=path)
        assert read(path=path, encoding=encoding).events["user"][-1].as_py() == "zoë"


def test_events_and_anonymous_users(load):
    text = "user,item,action,price\na,,visit,\n0,x,Purchase,1\nb,y,view,2\nb,z,purchase,3\n"
    log = load(text, events=["purchase"], anonymous=["0"], features=["price"])
    assert log.events.to_pydict() == {"user": [None, "b"], "item": ["x", "z"]}
    assert log.context.to_pydict() == {"price": [1.0, 3.0]}
    with pytest.raises(UserError, match="Did you mean purchase"):
        load(text, events=["purchse"])
    with pytest.raises(UserError, match="line 4, column price"):
        load(text.replace(",2", ",two"), events=["view", "purchase"], features=["price"])


def test_given_files_are_joined_and_read_by_one_rule(load, write):
    valid = write("valid.tsv", "Item\tUser\tTime\nb\tu\t01/02/2020\n")
    test = write("test.csv", 'user,item,time,negatives\nu,c,02/02/2020,"[a, b, a]"\n')
    events = load("user,item,time\nu,a,31/01/2020\n", valid_path=valid, test_path=test).events.to_pydict()
    assert (events["item"], events["part"]) == (["a", "b", "c"], [0, 1, 2])
    assert events["negatives"] == [None, None, ["a", "b", "a"]]
    assert [(time - events["time"][0]) // (86400 * 10**9) for time in events["time"]] == [0, 1, 2]
    with pytest.raises(UserError, match="other.csv, line 2, column user.*one header"):
        load("user,item\nu,a\n", test_path=write("other.csv", "customer,item\nu,b\n"))


@pytest.mark.parametrize(
    ("cells", "settings", "expected"),
    [
        (["3.5", "-", "", "N/A"], {}, [3.5, None, None, None]),
        (["3.5", "soon", "-999"], {"missing": ["soon", "-999"]}, [3.5, None, None]),
        (["1.234,5", "2,25"], {}, [1234.5, 2.25]),
        (["1,234.5", "$2.25", "1 000"], {}, [1234.5, 2.25, 1000]),
        (["1,234", "5"], {"decimal": "comma"}, [1.234, 5]),
        (["1,234", "5"], {"decimal": "point"}, [1234, 5]),
        (["1.234", "5"], {"decimal": "comma"}, [1234, 5]),
        (["NA", "DE", ""], {}, ["NA", "DE", None]),
        (["01", "1"], {}, ["01", "1"]),
        (["3", "4"], {"categorical": ["price"]}, ["3", "4"]),
        (["a|b", "c", ""], {}, [["a", "b"], ["c"], None]),
    ],
)
def test_features(load, cells, settings, expected):
    text = "user;item;Price\n" + "".join(f"u;i;{cell}\n" for cell in cells)
    assert load(text, features=["price"], **settings).context["price"].to_pylist() == expected


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("who,what\na,b\n", {}, r"(?s)read as: who, what.*data.columns.item"),
        ("who,item\na,b\n", {}, "data.columns.user"),
        ("1,2\n3,4\n", {}, r"data.header=\["),
        (CLEAN, {"columns": {"time": "when"}}, "(?s)no column when.*data.columns.time"),
        ("user,item,item\na,b,c\n", {}, "could both be item"),
        (f"{CLEAN}\n{BOB},9\n{BOB}\n", {}, r"log.csv, line 5: the row has 5 field"),
        (f"{HEADER}\n{ANN},9\n{BOB}\n", {}, r"line 2: the row has 5 field"),
        (f"{CLEAN}2 rows\n", {}, r"line 4: the row has 1 field"),
        ("user item\na b\nc d e\n", {}, r"line 3: the row has 3 field"),
        ('user,item,note\na,b,"6 inch\nc,d,e\n', {}, "line 2: a quotation mark"),
        ('user,item,note\na,b,"6 inch\nc,d,"big" one\n', {}, "line 2: a quotation mark"),
        ('Title\nuser,item,note\na,b,"two\nlines"\n\nc,,e\n', {}, "line 6, column item: a blank"),
        ("user,item\na,1.23457E+15\n", {}, "line 2, column item.*ids may have merged"),
        ("user,item,label\na,b,1\na,c,2\n", {}, "line 3, column label: '2'"),
        ("user,item,rating\na,b,1\na,c,\n", {}, "line 3, column rating.*data.columns.rating=none"),
        ("user,item,p\na,b,3.5\na,b,free\n", {"features": ["p"]}, "log.csv, line 3, column p.*data.missing"),
        ("user;item;p\na;b;1,234\n", {"features": ["p"]}, "line 2, column p.*data.decimal"),
        ("user,item,price\na,b,1\n", {"features": ["prise"]}, "Did you mean price"),
        ("user,item,click\na,b,1\n", {"features": ["click"]}, "click is the label"),
        ("user,item\n", {}, "has no rows"),
        ("\n", {}, "is empty"),
        (CLEAN, {"encoding": "klingon"}, "data.encoding=klingon"),
        (CLEAN, {"name": "log.parquet"}, "cannot be read as Parquet"),
        (CLEAN, {"name": "log.xlsx"}, "cannot be read as a workbook"),
        ('{"user": 1, "item": 2}\n\n{"user": 1,\n', {"name": "log.jsonl"}, "line 3: not a whole JSON object"),
        ('{"user": 1, "item": 2}\n{"user": 1, "item": "\\ud83d"}', {"name": "log.jsonl"}, "line 2.*half"),
        (CLEAN, {"items": "absent.csv"}, "data.items: there is no file"),
    ],
)
def test_mistakes_name_their_cause(load, text, settings, message):
    with pytest.raises(UserError, match=message):
        load(text, **settings)


def test_a_long_row_at_the_end_of_a_large_file(load):
    with pytest.raises(UserError, match="line 300002"):
        load("user,item\n" + "some-user,some-item\n" * 300_000 + "a,b,c\n")


def test_a_cut_off_gzip_file_is_refused(write, read, tmp_path):
    path = tmp_path / write("log.csv.gz", "user,item\n" + "".join(f"u,{n}\n" for n in range(50_000)))
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(UserError, match="cannot be read"):
        read(path=str(path))


def test_finding_files_imports_nothing_heavy(write):
    code = (
        "import sys; from recsys.core.source import Source; from recsys.data.readers import files\n"
        "files(Source(path=sys.argv[1]))\n"
        "assert not {'torch', 'pandas', 'pooch', 'python_calamine'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, write("log.csv", CLEAN)], check=True)
