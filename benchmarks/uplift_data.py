"""Experiments for the uplift benchmark: Hillstrom's, and simulated ones whose true effects are known."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

TEST_ROWS = 20_000


@dataclass(frozen=True)
class Split:
    train: pd.DataFrame
    churned: np.ndarray
    treated: np.ndarray
    test: pd.DataFrame
    effects: np.ndarray  # of the test rows: the true ones, or else an unbiased measure of each

    def one_hot(self) -> "Split":
        frame = pd.get_dummies(pd.concat([self.train, self.test]), dtype=float)
        frame.columns = [f"x{place}" for place in range(frame.shape[1])]  # LightGBM refuses some characters
        return replace(self, train=frame[: len(self.train)], test=frame[len(self.train) :])


def hillstrom(folder: Path, email: str, seed: int) -> Split:
    """70% to train on. No visit is churn."""
    rows = pd.read_csv(folder / "hillstrom.csv").query("segment in (@email, 'No E-Mail')")
    churned, treated = (rows.visit == 0).to_numpy(), (rows.segment == email).to_numpy()
    frame = rows.drop(columns=["segment", "visit", "conversion", "spend"])
    test = np.random.default_rng(seed).random(len(rows)) < 0.3
    share, kept = treated[test].mean(), churned[test].mean() - churned[test]
    effects = kept * np.where(treated[test], 1 / share, -1 / (1 - share))
    return Split(frame[~test], churned[~test], treated[~test], frame[test], effects)


@dataclass(frozen=True)
class Simulation:
    rows: int
    columns: int
    control_share: float
    base: float  # the log odds of churn for an average customer
    with_contact: Callable[[np.ndarray, np.ndarray], np.ndarray]  # of the columns and the log odds without
    risk_spread: float = 1
    categories: tuple[str, ...] = ()  # columns that are seen only as twelve unordered levels

    def split(self, seed: int) -> Split:
        random, size = np.random.default_rng(seed), self.rows + TEST_ROWS
        x = 0.85 * random.normal(size=(size, self.columns)) + 0.5 * random.normal(size=(size, 1))
        x[:, 3::4] = x[:, 3::4] > 0.3
        odds = 0.6 * x[:, 0] - 0.4 * x[:, 1] + 0.5 * x[:, 3] + 0.3 * (np.abs(x[:, 4]) - 0.8)
        odds = self.base + self.risk_spread * odds
        alone, contacted = expit(odds), self.with_contact(x, odds)
        treated = random.random(size) >= self.control_share
        churned = random.random(size) < np.where(treated, contacted, alone)
        x[:, 1::4] = np.exp(x[:, 1::4])  # skewed, like amounts
        frame, train = pd.DataFrame(x).add_prefix("x"), slice(self.rows)
        for name in self.categories:
            frame[name] = random.permutation(list("abcdefghijkl"))[pd.qcut(frame[name], 12, labels=False)]
        effects = (alone - contacted)[self.rows :]
        return Split(frame[train], churned[train], treated[train], frame[self.rows :], effects)


def _segments(x: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """Some can be persuaded, some resent the call, and the rest do not care."""
    return expit(odds - 1.5 * (x[:, 2] > 0.4) + 0.8 * ((x[:, 2] <= 0.4) & (x[:, 7] == 1)))


def _smooth(x: np.ndarray, odds: np.ndarray) -> np.ndarray:
    return expit(odds - 0.3 + 0.15 * (x[:, 0] + x[:, 2] - x[:, 5] - x[:, 6] + x[:, 8]))


def _tangled(x: np.ndarray, odds: np.ndarray) -> np.ndarray:
    return expit(odds - 0.2 - 0.7 * x[:, 2] * x[:, 5] + 0.6 * np.sin(2 * x[:, 6]) * x[:, 3])


def _pocket(x: np.ndarray, odds: np.ndarray) -> np.ndarray:
    return expit(odds - 0.1 - 0.8 * ((np.abs(x[:, 2]) < 0.8) & (x[:, 7] == 0)))


def _strong(x: np.ndarray, odds: np.ndarray) -> np.ndarray:
    return expit(odds + np.tanh(x[:, 0:16:2] * x[:, 1:16:2] + 0.5 * x[:, 16:24]) @ np.tile([0.6, -0.6], 4))


def _advert(x: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """It moves the few who might stay anyway."""
    return expit(odds - 0.2 - 0.25 * (x[:, 2] > 0.5) + 0.1 * x[:, 6])


SIMULATIONS = {
    "segments, 2k": Simulation(2_000, 20, 0.3, -1.4, _segments),
    "categories, 10k": Simulation(10_000, 12, 0.15, -1.8, _segments, categories=("x0", "x2", "x6")),
    "wide, 10k": Simulation(10_000, 100, 0.25, -3.5, _smooth),
    "smooth, 10k": Simulation(10_000, 20, 0.5, -1.4, _smooth),
    "share of risk, 5k": Simulation(5_000, 20, 0.2, -1.4, lambda x, odds: 0.7 * expit(odds)),
    "tangled, 30k": Simulation(30_000, 12, 0.5, -1.4, _tangled),
    "rare stayers, 40k": Simulation(40_000, 8, 0.5, 4.0, _pocket),
    "strong, 60k": Simulation(60_000, 30, 0.5, 1.0, _strong),
    "advert, 80k": Simulation(80_000, 12, 0.15, 4.0, _advert, risk_spread=3),
}
