import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recsys.core.errors import UserError
from recsys.core.source import Source
from recsys.data.readers import files

LOG = "user,product\na,007\nb,7\n"


def test_tables_join_by_id(load, write):
    paths = {
        "items": write("i.csv", 'id;Name;Genres;price;url\n7;=1+1;a|b;2,5;x\n9;"two\nlines";;-;y\n'),
        "users": write("u.jsonl", '{"user": "b", "age": 30, "shop_id": 4}\n{"user": "a", "shop_id": 5}\n'),
        "relations": write("r.tsv", "Head\tRelation\tTail\n7\twith\t007\n7\tbrand\tacme\n"),
        "vectors": write("v.csv", "product,0,1,note\n007,1,2,new\n7,3,4,old\n"),
    }
    log = load(LOG, features=["price", "age", "shop_id"], **paths)
    assert log.items.to_pydict() == {
        "item": ["7", "9", "007"],
        "title": ["=1+1", "two\nlines", None],
        "category": [["a", "b"], None, None],
        "price": [2.5, None, None],
        "vector": [[3, 4], None, [1, 2]],
    }
    assert log.items["vector"].type == pa.list_(pa.float32(), 2)
    assert log.users.to_pydict() == {"user": ["b", "a"], "age": [30, None], "shop_id": ["4", "5"]}
    assert log.relations.to_pydict() == {"head": ["7", "7"], "relation": ["with", "brand"], "tail": ["007", "acme"]}
    assert log.ignored == ["url", "note"]
    assert log.notes == ["1 of the log's 2 items have no row for title, category, price."]
    path = write("log.csv", LOG)
    assert set(map(str, files(Source(path=path, **paths)))) == {path, *paths.values()}


@pytest.mark.parametrize("cell", ["[0.5, -1]", "[ 0.5 -1. ]", "0.5 -1", "0.5|-1", "0.5,-1", [0.5, -1.0]])
def test_a_vector_in_one_cell(load, tmp_path, cell):
    pq.write_table(pa.table({"item": [7], "embedding": [cell]}), tmp_path / "v.parquet")
    assert load(LOG, vectors=str(tmp_path / "v.parquet")).items["vector"].to_pylist() == [[0.5, -1]]


@pytest.mark.parametrize("cell", ["a b|c", "['a b', 'c']", '["a b","c"]', "[a b, c]", " a b | c |"])
def test_categories_in_one_cell(load, write, cell):
    quoted = cell.replace('"', '""')
    items = write("i.csv", f'item,category\n7,"{quoted}"\n')
    assert load(LOG, items=items).items["category"].to_pylist() == [["a b", "c"]]


def test_data_that_looks_like_a_header_is_kept(load, write):
    log = load(LOG, items=write("i.csv", "id,kind,shelf\n007,book,video\n7,song,game\n"), features=["kind"])
    assert log.items["kind"].to_pylist() == ["book", "song"]


def test_one_workbook_holds_the_log_and_the_items(read, tmp_path):
    book = openpyxl.Workbook()
    for title, rows in {"Sales": [["user", "item"], ["a", 7]], "Items": [["item", "title"], [7, "Tea"]]}.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
    book.save(path := str(tmp_path / "shop.xlsx"))
    assert read(path=path, sheet="Sales", items=path).items.to_pylist() == [{"item": "7", "title": "Tea"}]


def test_a_row_may_repeat_exactly(load, write):
    assert load(LOG, items=write("i.csv", "item,title\n7,Tea\n7,Tea\n")).items.num_rows == 1


def test_relations_that_reach_no_item_are_noted(load, write):
    log = load(LOG, relations=write("r.csv", "head,relation,tail\n7,with,x\n"))
    assert "1 start and 0 end at an item" in log.notes[0]


def test_the_demo_takes_side_tables_too(read, write):
    item = read("demo").events["item"][0].as_py()
    items = read("demo", vectors=write("v.csv", f"item,a,b\n{item},1,2\n")).items
    assert [row["item"] for row in items.to_pylist() if row["vector"] == [1, 2] and row["title"]] == [item]


@pytest.mark.parametrize(
    ("key", "text", "message"),
    [
        ("items", "item,title\n7,Tea\n7,Milk\n", "line 3, column item.*listed before"),
        ("items", "item,title\nx7,Tea\n", "none of the log's items.*'x7'.*'007'"),
        ("items", "thing,title\n7,Tea\n", "Name it product"),
        ("vectors", "item,vector\n7,1 2\n8,1 2\n9,1\n", "line 4.*2 numbers"),
        ("vectors", "item,vector\n7,1 2\n8,1 nan\n", "line 3, column vector"),
        ("vectors", "item,a,b\n7,1,2\n8,1,\n", "line 3, column b"),
        ("relations", "a,b,c\n1,2,3\n", "head, relation and tail"),
    ],
)
def test_mistakes_name_their_cause(load, write, key, text, message):
    with pytest.raises(UserError, match=message):
        load(LOG, **{key: write("side.csv", text)})
