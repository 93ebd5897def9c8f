"""Which variables carry the components: bootstrap ratios, intervals, p-values and q-values."""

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


@dataclass(frozen=True, eq=False)
class Bootstrap:
    x: Stability
    y: Stability
    networks: Stability | None
    # (resamples, cells, k), for variants that compare cell means.
    cell_means: Floats | None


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
        unknown = np.full((len(scaled), 1), np.nan)
        required = [field.name for field in fields(Stability) if field.default is MISSING]
        return Stability(**{name: found.get(name, unknown) for name in required})

    def _tested(
        self,
        cross_loading: Floats,
        spread: Floats,
        columns: dict[str, Floats],
        freedom: Indices,
        varies: Mask,
    ) -> dict[str, Floats]:
        from scipy.special import ndtr, stdtr

        if self.plan.test == "loading":
            p_values = 2 * ndtr(-np.abs(columns["loading_ratio"]))
        else:
            p_values = 2 * stdtr(freedom, -np.abs(_over(fisher_z(cross_loading), spread)))
        q_values = p_values.copy()
        q_values[varies] = benjamini_hochberg(p_values[varies])
        ends = _interval(cross_loading, spread, freedom)
        return dict(zip(TESTED, (*ends, p_values, q_values), strict=True))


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
