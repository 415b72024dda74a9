"""A model may replace an earlier model, a plot an earlier picture, and neither anything else."""

from pathlib import Path

import pytest
from support import SAMPLES, cli, refusal, simulate, written

import mlecli
from mlecli import BadInput, files

COIN = SAMPLES / "coin.csv"


@pytest.fixture(autouse=True)
def at_home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(
    ("name", "word"),
    [
        *((name, "not a saved model") for name in ("rows", "~/rows", "hard", "a.txt", "b.json")),
        *((name, "link") for name in ("to_rows", "to_model", "dangling", "loop")),
        ("locked.json", "read-only"),
        (".", "folder"),
        ("absent/m.json", "no folder"),
        ("loop/m.json", "no folder"),
    ],
)
def test_nothing_but_a_model_is_saved_over(name, word):
    model = mlecli.fit(written(simulate("gaussian"), Path("rows")))
    Path("a.txt").write_text("x y\n1 2\n")
    Path("b.json").write_text('{"format": "settings"}')
    Path("hard").hardlink_to("rows")
    for path in ("model.json", "locked.json"):
        model.save(path)
    Path("locked.json").chmod(0o444)
    links = {"to_rows": "rows", "to_model": "model.json", "dangling": "gone", "loop": "loop"}
    for link, target in links.items():
        Path(link).symlink_to(target)
    before = contents()
    status, out, err = cli("fit", "~/rows", f"--save={name}")
    assert (status, out) == (2, "") and word in err
    assert word in refusal(BadInput, model.save, name)
    assert contents() == before


def test_an_empty_file_and_an_earlier_model_are_replaced():
    Path("model.csv").touch(0o600)
    for data, noise in ((COIN, "bernoulli"), (SAMPLES / "rents.csv", "gaussian")):
        assert cli("fit", data, "--save=~/model.csv").status == 0
        assert mlecli.load("~/model.csv").noise == noise
    assert Path("model.csv").stat().st_mode & 0o777 == 0o600


def test_a_failed_fit_leaves_the_old_model():
    mlecli.fit(COIN).save("model.json")
    before = contents()
    assert cli("fit", SAMPLES / "separated.csv", "--save", "model.json").status == 3
    assert contents() == before


@pytest.mark.parametrize("name", ["fit.png", "fit.svg", "fit.pdf"])
def test_a_plot_replaces_only_a_picture(name):
    model = mlecli.fit(COIN, diagnostics=True)
    model.plot(name)
    files.check_outputs(None, Path(name))
    assert "not a saved model" in refusal(BadInput, model.save, name)
    Path(name).write_text(paper := "%PDF-1.5\n% A paper\n")
    status, _, err = cli("fit", COIN, "--plot", name)
    assert status == 2 and "not a picture" in err and Path(name).read_text() == paper


def test_a_model_and_a_plot_need_a_name_each():
    status, _, err = cli("fit", COIN, "--plot", "fit.png", "--save", "~/fit.png")
    assert status == 2 and "both" in err and contents() == {}
