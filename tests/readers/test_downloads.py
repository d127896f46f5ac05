import hashlib
import shutil
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pytest

from recsys.core.errors import UserError
from recsys.core.source import Source
from recsys.data.readers import files
from recsys.data.readers.catalog import DATASETS


@pytest.fixture
def publish(tmp_path, write, monkeypatch):
    """Serves a tiny ml-1m on loopback, and makes the given names its downloads."""
    write("site/ml-1m/ratings.dat", "1::2::3::900000000\n")
    write("site/ml-1m/movies.dat", "2::Film::Drama\n")
    write("site/broken.zip", "<html>Moved</html>")
    for form in ("zip", "gztar"):
        shutil.make_archive(tmp_path / "site/all", form, tmp_path / "site", "ml-1m")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site"))
    Thread(target=server.serve_forever, args=[0.01], daemon=True).start()

    def publish(names):
        downloads = {f"http://127.0.0.1:{server.server_port}/{name}": known for name, known in names.items()}
        monkeypatch.setitem(DATASETS, "ml-1m", replace(DATASETS["ml-1m"], downloads=downloads))

    yield publish
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("names", [["all.zip"], ["all.tar.gz"], ["ml-1m/ratings.dat", "ml-1m/movies.dat"]])
def test_first_use_downloads_and_the_second_does_not(publish, read, tmp_path, capsys, names):
    publish({name: hashlib.sha256((tmp_path / "site" / name).read_bytes()).hexdigest() for name in names})
    assert set(files(Source(name="ml-1m"))) == set((tmp_path / "data/ml-1m").iterdir())
    assert "100%" in capsys.readouterr().err
    shutil.rmtree(tmp_path / "site")
    assert read("ml-1m").items["title"].to_pylist() == ["Film"]


def test_an_unwritable_data_folder_sends_downloads_to_the_cache(publish, write, tmp_path):
    write("data", "A file in the folder's place stops even the superuser.")
    publish({"all.zip": None})
    assert files(Source(name="ml-1m"))[0] == tmp_path / "cache/data/ml-1m/ratings.dat"
    shutil.rmtree(tmp_path / "site")
    assert len(files(Source(name="ml-1m"))) == 2


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ({"all.zip": "0" * 64}, "does not match"),
        ({"ml-1m/ratings.dat": None, "absent.dat": None}, "404"),
        ({"broken.zip": None}, "not a whole archive"),
    ],
)
def test_a_failed_download_leaves_nothing_and_says_what_to_do(publish, tmp_path, names, cause):
    publish(names)
    with pytest.raises(UserError, match=f"(?s){cause}.*grouplens.org.*ratings.dat"):
        files(Source(name="ml-1m"))
    assert not list((tmp_path / "data/ml-1m").iterdir())


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("yoochoose", "kaggle.*put yoochoose-clicks.dat in .*yoochoose"),
        ("file", "needs data.path"),
        ("grocey", "Did you mean grocery"),
    ],
)
def test_data_that_cannot_be_fetched(name, message):
    with pytest.raises(UserError, match=message):
        files(Source(name=name))
