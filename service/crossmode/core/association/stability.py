"""Which variables carry the components: bootstrap ratios, intervals, p-values and q-values."""

from collections.abc import Sequence
from dataclasses import MISSING, dataclass, fields
from typing import Literal

import numpy as np

from crossmode.core.arrays import Floats, Indices, Mask
from crossmode.core.association.fit import Weights
from crossmode.core.association.rescaling import Kind
from crossmode.core.association.tile_replicates import fisher_z
from crossmode.core.resampling import BootstrapDraws
from crossmode.core.statistics import benjamini_hochberg, ratio

COVERAGE = 0.95
# What only the components that passed have.
TESTED = ("cross_loading_low", "cross_loading_high", "p_value", "q_value")
# Replicates whose variance is below this share of their mean square do not vary.
STEADY_TOLERANCE = 1e-13


@dataclass(frozen=True, eq=False)
class BootstrapPlan:
    draws: BootstrapDraws
    # (n,): what is drawn whole. Their number sets the degrees of freedom.
    unit: Indices
    loadings: bool = True
    test: Literal["cross_loading", "loading"] = "cross_loading"
    includes_sample: bool = False
    # (p,): each variable's network block, or −1.
    block_of: Indices | None = None


@dataclass(frozen=True, eq=False)
class Stability:
    """Variables, or network blocks, by components. What is unknown is NaN, or cut off the end."""

    bootstrap_ratio: Floats
    loading_ratio: Floats
    loading_low: Floats
    loading_high: Floats
    cross_loading_low: Floats
    cross_loading_high: Floats
    p_value: Floats
    q_value: Floats
    # For sparse variants: the share of resamples that select the variable.
    selection_frequency: Floats | None = None
    # For tied components: the test that a variable goes with none of those in their run.
    joint_p_value: Floats | None = None
    joint_q_value: Floats | None = None


@dataclass(frozen=True, eq=False)
class Bootstrap:
    x: Stability
    y: Stability
    networks: Stability | None
    # (resamples, cells, k), for variants that compare cell means.
    cell_means: Floats | None
    ties: Sequence[Indices] = ()


def block_means(weights: Weights, block_of: Indices, varies: Mask) -> tuple[Weights, Indices]:
    """Averages over the variables of each block that are not constant, and their numbers."""
    counted = (block_of >= 0) & varies
    sizes = np.bincount(block_of[counted], minlength=block_of.max() + 1)

    def mean(values: Floats) -> Floats:
        sums = [np.bincount(block_of[counted], each, len(sizes)) for each in values[counted].T]
        return ratio(np.transpose(sums), sizes[:, None].astype(np.float64), 0)

    return Weights(*map(mean, vars(weights).values())), sizes


def replicate_spread(sums: Floats, count: int) -> Floats:
    total, squares = sums
    deviations: Floats = squares - total**2 / count
    deviations[deviations <= STEADY_TOLERANCE * squares] = 0
    deviations /= count - 1
    return np.sqrt(deviations, out=deviations)


@dataclass(frozen=True, eq=False)
class StabilityRule:
    plan: BootstrapPlan
    passed: Mask
    ties: Sequence[Indices] = ()

    def of(
        self,
        weights: Weights,
        scaled: Floats,
        spreads: dict[Kind, Floats],
        n_units: int | Indices,
        varies: Mask,
    ) -> Stability:
        """A component at a time, which keeps the temporary arrays small."""
        freedom = np.clip(np.ravel(n_units) - 3, 1, len(self.plan.draws) - 1)
        crossed = iter(spreads["cross_loading"].T if "cross_loading" in spreads else ())
        found: dict[str, Floats] = {}
        tested = np.flatnonzero(self.passed).max(initial=0) + 1
        for index, passed in enumerate(self.passed):
            columns = {}
            if "salience" in spreads:
                columns["bootstrap_ratio"] = _over(scaled[:, index], spreads["salience"][:, index])
            if "loading" in spreads:
                loading, spread = weights.loading[:, index], spreads["loading"][:, index]
                columns |= _loading_columns(loading, spread, freedom)
            if passed and (cross_spread := next(crossed, None)) is not None:
                columns |= self._tested(
                    weights.cross_loading[:, index], cross_spread, columns, freedom, varies
                )
            for name, values in columns.items():
                if name not in found:
                    width = tested if name in TESTED else len(self.passed)
                    found[name] = np.full((len(scaled), width), np.nan, order="F")
                found[name][:, index] = values
        if "aligned" in spreads:
            found |= self._joint(weights.cross_loading, spreads["aligned"], freedom, varies)
        required = [field.name for field in fields(Stability) if field.default is MISSING]
        return Stability(**dict.fromkeys(required, np.full((len(scaled), 1), np.nan)) | found)

    def _joint(
        self, cross_loadings: Floats, spreads: Floats, freedom: Indices, varies: Mask
    ) -> dict[str, Floats]:
        """Bonferroni's adjustment of a variable's least p-value in a run."""
        p, q = np.full((2, self.ties[-1][-1] + 1, len(spreads)), np.nan)
        in_turn = iter(spreads.T)
        for run in self.ties:
            each = [_p_values(cross_loadings[:, index], next(in_turn), freedom) for index in run]
            p[run] = np.minimum(len(run) * np.min(each, axis=0), 1)
            q[run] = _q_values(p[run[0]], varies)
        return {"joint_p_value": p.T, "joint_q_value": q.T}

    def _tested(
        self,
        cross_loading: Floats,
        spread: Floats,
        columns: dict[str, Floats],
        freedom: Indices,
        varies: Mask,
    ) -> dict[str, Floats]:
        from scipy.special import ndtr

        if self.plan.test == "loading":
            p_values = 2 * ndtr(-np.abs(columns["loading_ratio"]))
        else:
            p_values = _p_values(cross_loading, spread, freedom)
        ends = _interval(cross_loading, spread, freedom)
        return dict(zip(TESTED, (*ends, p_values, _q_values(p_values, varies)), strict=True))


def _p_values(correlations: Floats, z_spread: Floats, freedom: Indices) -> Floats:
    from scipy.special import stdtr

    return np.asarray(2 * stdtr(freedom, -np.abs(_over(fisher_z(correlations), z_spread))))


def _q_values(p_values: Floats, varies: Mask) -> Floats:
    q_values = p_values.copy()
    q_values[varies] = benjamini_hochberg(p_values[varies])
    return q_values


def _loading_columns(loading: Floats, spread: Floats, freedom: Indices) -> dict[str, Floats]:
    # The slope of Fisher's z carries the loading's spread onto that scale. Near ±1 the replicates
    # are skewed, and their spread grows about as sinh of z's does, which is undone here.
    tangent = spread / np.maximum(1 - loading**2, STEADY_TOLERANCE)
    bend = np.maximum(4 * np.abs(loading), STEADY_TOLERANCE)
    low, high = _interval(loading, np.arcsinh(bend * tangent) / bend, freedom)
    return {"loading_ratio": _over(loading, spread), "loading_low": low, "loading_high": high}


def _over(estimates: Floats, spreads: Floats) -> Floats:
    """A constant column has a weight of 0 in every replicate, and a ratio of 0."""
    return np.where((estimates == 0) & (spreads == 0), 0, ratio(estimates, spreads))


def _interval(correlations: Floats, z_spread: Floats, freedom: Indices) -> tuple[Floats, Floats]:
    from scipy.special import stdtrit

    centre, reach = fisher_z(correlations), stdtrit(freedom, (1 + COVERAGE) / 2) * z_spread
    low, high = np.tanh(centre - reach), np.tanh(centre + reach)
    return np.minimum(low, correlations), np.maximum(high, correlations)
