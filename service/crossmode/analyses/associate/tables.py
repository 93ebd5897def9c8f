"""An association's results as tidy tables. docs/specs/associate.md describes their columns."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from crossmode.analyses.associate.networks import NetworkBlocks
from crossmode.analyses.associate.study import Study
from crossmode.analyses.splitting import splits_table
from crossmode.analyses.tidy import tidy
from crossmode.core.arrays import Floats
from crossmode.core.association.fit import Weights
from crossmode.core.association.pipeline import Association
from crossmode.core.association.pls import Task, centring_matrix
from crossmode.core.association.relation import Layout
from crossmode.core.association.stability import COVERAGE, Stability, block_means
from crossmode.core.association.variant import Variant
from crossmode.core.splits import Split

# Null distributions are kept for the described components, and for at least this many.
FEWEST_NULLS = 10


def numbered(count: int) -> range:
    return range(1, count + 1)


@dataclass(frozen=True, eq=False)
class Tabulator:
    study: Study
    variant: Variant
    found: Association
    splits: list[Split]
    networks: NetworkBlocks | None = None
    component_names: list[str] | None = None

    def tables(self) -> dict[str, pa.Table]:
        solution, bootstrap = self.found.solution, self.found.bootstrap
        return {
            "components": self._components(),
            "x_weights": _weights(
                pa.table({"variable": self.study.x_names}),
                solution.x,
                bootstrap.x if bootstrap else None,
            ),
            "y_weights": _weights(
                self._y_variables(), solution.y, bootstrap.y if bootstrap else None
            ),
            "scores": self._scores(),
            **self._nulls(),
            **self._network_weights(),
            **self._design_scores(),
            **self._held_out(),
            **self._split_half(),
        }

    @property
    def described(self) -> range:
        return numbered(self.found.solution.x_scores.shape[1])

    @property
    def layout(self) -> Layout:
        return self.variant.layout(self.study.sample.cells, len(self.study.y_names))

    def _components(self) -> pa.Table:
        solution, tested, held_out = (
            self.found.solution,
            self.found.significance,
            self.found.validation,
        )
        halves = self.found.reliability
        count = len(solution.singular)

        def padded(values: Floats | None) -> Floats:
            known = np.empty(0) if values is None else values
            return np.pad(known, (0, count - len(known)), constant_values=np.nan)

        columns = {
            "singular_value": solution.singular,
            "explained": solution.explained,
            "correlation": padded(solution.correlation if len(self.layout) else None),
            "p_value": padded(tested.p_value if tested else None),
            "cv_correlation": padded(held_out.correlation if held_out else None),
            "cv_p_value": padded(held_out.p_value if held_out else None),
            "statistic": padded(tested.statistic if tested else None),
            **self.found.details,
        }
        if halves is not None:
            columns["x_reliability"], columns["y_reliability"] = map(padded, halves.mean(axis=0))
        table = tidy({"component": numbered(count)}, columns)
        if ties := self.found.bootstrap and self.found.bootstrap.ties:
            first = {index: run[0] + 1 for run in ties for index in run}
            table = table.append_column("tie", pa.array(map(first.get, range(count)), pa.int64()))
        if self.component_names:
            table = table.append_column("contrast", pa.array(self.component_names))
        return table

    def _y_variables(self) -> pa.Table:
        layout, names = self.layout, self.study.cell_names
        variables = [
            self.study.y_names[variable] if variable >= 0 else names.names[cell]
            for cell, variable in zip(layout.cell, layout.variable, strict=True)
        ]
        return pa.table(
            {"variable": pa.array(variables, pa.string()), **names.columns(layout.cell)}
        )

    def _rows(self) -> pa.Table:
        """Each row's keys, and the labels that figures use."""
        subjects = self.study.subjects
        rows = subjects.keys
        group = self.study.classes or subjects.factors.get("groups")
        for column, factor in (("group", group), ("colour_by", subjects.factors.get("colour_by"))):
            if factor:
                codes = pa.array(factor.codes, mask=factor.codes < 0)
                rows = rows.append_column(column, pa.array(factor.levels, pa.string()).take(codes))
        return rows

    def _scores(self) -> pa.Table:
        solution = self.found.solution
        y_scores = solution.y_scores.T if len(self.layout) else np.nan
        axes = {"component": self.described, "row": self._rows()}
        return tidy(axes, {"x_score": solution.x_scores.T, "y_score": y_scores})

    def _nulls(self) -> dict[str, pa.Table]:
        tables = {}
        for name, column, part in (
            ("nulls", "statistic", self.found.significance),
            ("cv_nulls", "cv_correlation", self.found.validation),
        ):
            if part and len(part.null):
                null = part.null.T[: max(FEWEST_NULLS, len(self.described))]
                axes = {"component": numbered(len(null)), "permutation": numbered(null.shape[1])}
                tables[name] = tidy(axes, {column: null})
        return tables

    def _network_weights(self) -> dict[str, pa.Table]:
        if self.networks is None:
            return {}
        solution, bootstrap = self.found.solution, self.found.bootstrap
        means, sizes = block_means(solution.x, self.networks.block_of, solution.x_scaler.varies)
        first, second = (
            pa.array(end, pa.string()) for end in zip(*self.networks.pairs, strict=True)
        )
        blocks = pa.table({"network_a": first, "network_b": second, "n_variables": sizes})
        table = _weights(blocks, means, bootstrap.networks if bootstrap else None)
        regions = self.networks.regions
        return {
            "network_weights": table.drop_columns("bootstrap_ratio"),
            "regions": pa.table({"region": list(regions), "network": list(regions.values())}),
        }

    def _design_scores(self) -> dict[str, pa.Table]:
        if not self.layout.means.any():
            return {}
        cells, names, bootstrap = (
            self.study.sample.cells,
            self.study.cell_names,
            self.found.bootstrap,
        )
        means = cells.means(self.found.solution.x_scores)
        centring = self.variant.centring if isinstance(self.variant, Task) else "grand"
        columns = {"salience": self.found.solution.y.salience[self.layout.means].T}
        for name, matrix in (
            ("mean", np.eye(cells.count)),
            ("centred", centring_matrix(centring, cells)),
        ):
            ends = np.full((2, *means.shape), np.nan)
            if bootstrap and bootstrap.cell_means is not None:
                tails = (1 - COVERAGE) / 2, (1 + COVERAGE) / 2
                ends = np.quantile(matrix @ bootstrap.cell_means, tails, axis=0)
            columns[f"{name}_score"] = (matrix @ means).T
            columns[f"{name}_low"], columns[f"{name}_high"] = ends.mT
        labels = pa.table({"cell": names.names, **names.columns(np.arange(cells.count))})
        return {"design_scores": tidy({"component": self.described, "cell": labels}, columns)}

    def _held_out(self) -> dict[str, pa.Table]:
        if (held_out := self.found.validation) is None:
            return {}
        splits, count = self.splits, len(self.described)
        numbers = np.repeat(numbered(len(splits)), [len(split.test) for split in splits])
        rows = self._rows().take(np.concatenate([split.test for split in splits]))
        x_scores, y_scores = np.concatenate(held_out.scores, axis=1).mT
        return {
            "cv_components": tidy(
                {"split": numbered(len(splits)), "component": self.described},
                {
                    "correlation": held_out.split_correlation[:, :count],
                    "matched_component": held_out.matched + 1,
                },
            ),
            "cv_scores": tidy(
                {"component": self.described, "row": rows.add_column(0, "split", [numbers])},
                {"x_score": x_scores, "y_score": y_scores},
            ),
            "splits": splits_table(splits, self.study.subjects),
        }

    def _split_half(self) -> dict[str, pa.Table]:
        if (halves := self.found.reliability) is None:
            return {}
        axes = {"split": numbered(len(halves)), "component": self.described}
        columns = {"x_reliability": halves[:, 0], "y_reliability": halves[:, 1]}
        return {"split_half": tidy(axes, columns)}


WEIGHT_COLUMNS = (
    "salience",
    "bootstrap_ratio",
    "loading",
    "loading_ratio",
    "loading_low",
    "loading_high",
    "cross_loading",
    "cross_loading_low",
    "cross_loading_high",
    "p_value",
    "q_value",
)


def _weights(variables: pa.Table, weights: Weights, stability: Stability | None) -> pa.Table:
    columns = vars(weights) | (vars(stability) if stability else {})
    table = tidy({"component": numbered(weights.salience.shape[1]), "variable": variables}, {})
    # Every component that a column lacks shares one array of nulls.
    empty, count = pa.nulls(len(variables), pa.float64()), weights.salience.shape[1]
    for name, values in (dict.fromkeys(WEIGHT_COLUMNS, np.empty((0, 0))) | columns).items():
        if values is not None:
            known = [pa.array(values.ravel("F"), from_pandas=True)] if values.size else []
            parts = known + [empty] * (count - values.shape[1])
            table = table.append_column(name, pa.chunked_array(parts, empty.type))
    return table
