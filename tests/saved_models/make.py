"""Save a model of each kind, with its predictions, in the folder of the current format version.

    python tests/saved_models/make.py

Run it when the format changes. The folders of released versions must stay as they are.
"""

import sys
from pathlib import Path

import pandas as pd

import mlecli
from mlecli.model.storage import VERSION
from mlecli.sampling import summary

sys.path.insert(0, str(Path(__file__).parent.parent))
from support import KINDS, SAMPLES, example, simulate, written


def save_posteriors(folder):
    """A few draws show the format as well as a thousand."""
    folder.mkdir(exist_ok=True)
    summary.KEPT_DRAWS = 12
    frame = simulate("poisson", 60).round(3)
    rows = written(frame[:4].assign(g=["p", "q", "r", "new"]), folder / "rows.csv")
    grouped = {"formula": "y ~ a + (1 + a | g)", "noise": "negative-binomial", "prior": "laplace"}
    models = {
        "sampled": mlecli.sample(frame, loo=True, **grouped),
        "die": mlecli.fit(frame[["g"]], prior="dirichlet"),
        "mean": mlecli.fit(frame[["b"]], prior="laplace", prior_mean=45, prior_scale=2),
    }
    for name, model in models.items():
        model.save(folder / f"{name}.json")
        predicted = model.predict(rows, interval=model.uncertainty is not None)
        written(predicted, folder / f"{name}.predicted.csv")


def main():
    folder = Path(__file__).parent / f"v{VERSION}"
    folder.mkdir(exist_ok=True)
    rows = simulate("gaussian", 5, seed=1).round(3).drop(columns="y")
    rows = rows.assign(g=["p", "q", "r", "rare", "p"], twin=2 * rows.a, o=0.5)
    rows = written(rows, folder / "rows.csv")
    for kind in KINDS:
        _, model = example(kind)
        model.save(folder / f"{kind}.json")
        predicted = model.predict(rows, interval=model.uncertainty is not None)
        written(predicted, folder / f"{kind}.predicted.csv")
    (grouped := folder / "groups").mkdir(exist_ok=True)
    pupils = pd.DataFrame({"school": ["S01", "S02", "S03"], "hours": [1.5, 4, 9]})
    for kind, option in {"random": "groups", "absorbed": "absorb"}.items():
        model = mlecli.fit(SAMPLES / "schools.csv", **{option: "school"})
        model.save(grouped / f"{kind}.json")
        predicted = model.predict(pupils, interval=kind == "random")
        written(pupils.join(predicted), grouped / f"{kind}.predicted.csv")
    save_posteriors(folder / "posteriors")
    (folder := folder / "mixtures").mkdir(exist_ok=True)
    mixture = mlecli.mixture(SAMPLES / "geyser.csv")
    mixture.save(folder / "geyser.json")
    rows = pd.DataFrame({"duration": [4.4, 1.9, 3.1, 2], "wait": [81, 50, 66, 95]})
    written(rows.join(mixture.predict(rows)), folder / "geyser.predicted.csv")


if __name__ == "__main__":
    main()
