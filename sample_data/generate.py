"""Write the sample files again. They are simulated, so the truth behind each is stated here."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit


def coin(random):
    """A coin that shows heads 60% of the time."""
    return {"side": np.where(random.random(200) < 0.6, "heads", "tails")}


def sparse(random):
    """Twenty sensors, of which three matter: yield = 50 + 3 s03 - 2 s08 + 1.5 s15 + noise."""
    sensors = {f"s{i:02}": random.normal(size=80).round(2) for i in range(1, 21)}
    truth = 50 + 3 * sensors["s03"] - 2 * sensors["s08"] + 1.5 * sensors["s15"]
    return sensors | {"yield": (truth + random.normal(size=80)).round(2)}


def churn(random):
    """Customers leave more if they are new, pay more, call support, or pay month by month."""
    n = 600
    plan = random.choice(["annual", "monthly", "two-year"], n, p=[0.3, 0.5, 0.2])
    months, calls = random.integers(1, 73, n), random.poisson(1.5, n)
    fee = random.normal(60, 18, n).clip(15).round(2)
    eta = -1.8 - 0.04 * months + 0.025 * fee + 0.4 * calls + 1.1 * (plan == "monthly")
    left = np.where(random.random(n) < expit(eta - 0.6 * (plan == "two-year")), "yes", "no")
    return {"plan": plan, "months": months, "fee": fee, "calls": calls, "churn": left}


def commute(random):
    """Three ways to work, chosen by distance, income and rain."""
    n = 400
    km, income = random.gamma(2.5, 3, n).round(1), random.normal(45, 12, n).round()
    rain = random.random(n) < 0.3
    appeal = [3 - 0.45 * km - 1.3 * rain, 0.6 - 0.01 * income, -2.8 + 0.05 * income + 0.1 * km]
    chosen = (np.array(appeal) + random.gumbel(size=(3, n))).argmax(axis=0)
    mode = np.array(["bike", "bus", "car"])[chosen]
    return {
        "km": km,
        "income": income.astype(int),
        "rain": np.where(rain, "yes", "no"),
        "mode": mode,
    }


def doses(random):
    """Batches of seeds: the log-odds of sprouting are -2 + 0.5 dose."""
    dose, seeds = np.arange(10), random.integers(40, 61, 10)
    return {"dose": dose, "seeds": seeds, "sprouted": random.binomial(seeds, expit(dose / 2 - 2))}


def claims(random):
    """Claims a year: exp(-0.5 - 0.02 age), and half as many again in the city."""
    n = 500
    age, years = random.integers(18, 80, n), random.uniform(0.5, 8, n)
    area = random.choice(["city", "rural", "town"], n)
    count = random.poisson(years * np.exp(-0.5 - 0.02 * age) * np.where(area == "city", 1.5, 1))
    return {"age": age, "area": area, "log_years": np.log(years).round(4), "claims": count}


def outlier(random):
    """A spring that stretches 2 mm a gram. The last reading has lost its decimal point."""
    grams = np.arange(1, 21)
    length = (10 + 2 * grams + random.normal(0, 0.5, 20)).round(1)
    length[-1] = round(10 * length[-1])
    return {"grams": grams, "length": length}


def rounding(random):
    """A gauge that rounds 3 + 0.7071 turns to whole units, so every error is within 0.5."""
    turns = random.uniform(0, 100, 60).round(2)
    return {"turns": turns, "reading": np.rint(3 + 0.7071 * turns).astype(int)}


def separated(random):
    """Everyone who studied over five hours passed, and no one else: the MLE does not exist."""
    hours, sleep = random.uniform(0, 10, 30).round(1), random.normal(7, 1, 30).round(1)
    return {"hours": hours, "sleep": sleep, "passed": np.where(hours > 5, "yes", "no")}


def rents(random, n=300, first=1):
    """Rent = 250 + 11 area - 18 km + the district's premium, with Laplace noise."""
    premiums = {"centre": 220, "harbour": 120, "hills": 0, "station": -40}
    district, area = random.choice(list(premiums), n), random.gamma(9, 7.5, n).round(1)
    km = random.uniform(0.2, 9, n).round(1)
    rent = 250 + 11 * area - 18 * km + np.array([premiums[name] for name in district])
    return {
        "listing": [f"L{number:04}" for number in range(first, first + n)],
        "district": district,
        "area": area,
        "km": km,
        "floor": pd.Series(random.integers(0, 9, n), dtype="Int64").mask(random.random(n) < 0.02),
        "built": random.integers(1920, 2021, n),
        "rent": np.rint(rent + random.laplace(0, 60, n)).astype(int),
    }


def rents_new(random):
    """More flats from the same market, to score and predict."""
    return rents(random, 100, 301)


def geyser(random):
    """Eruptions of two kinds, in minutes: 65% last 4.3 and then wait 80, and 35% 2.0 and 54."""
    n = 300
    long = random.multivariate_normal([4.3, 80], [[0.17, 0.9], [0.9, 36]], n)
    short = random.multivariate_normal([2.0, 54], [[0.06, 0.7], [0.7, 34]], n)
    duration, wait = np.where(random.random((n, 1)) < 0.65, long, short).T
    return {"duration": duration.round(2), "wait": np.rint(wait).astype(int)}


def schools(random):
    """24 schools of 2 to 40 pupils: score = 50 + 2 hours + the school (sd 4) + noise (sd 8)."""
    sizes = random.permutation(np.geomspace(2, 40, 24).round().astype(int))
    school = np.repeat(np.arange(24), sizes)
    hours = random.uniform(0, 10, len(school)).round(1)
    score = 50 + 2 * hours + random.normal(0, 4, 24)[school] + random.normal(0, 8, len(school))
    names = [f"S{number + 1:02}" for number in school]
    return {"school": names, "hours": hours, "score": np.rint(score).astype(int)}


if __name__ == "__main__":
    samples = [coin, sparse, churn, commute, doses, claims, outlier, rounding, separated]
    for seed, sample in enumerate([*samples, rents, rents_new, geyser, schools]):
        table = pd.DataFrame(sample(np.random.default_rng(seed)))
        table.to_csv(Path(__file__).with_name(f"{sample.__name__}.csv"), index=False)
