"""Simulated studies whose true components are known."""

from dataclasses import dataclass, field

import numpy as np

from crossmode.core.association.cca import Canonical
from crossmode.core.association.pca import Principal
from crossmode.core.association.pls import Contrasts, Discriminant, Multiblock, Task
from crossmode.core.association.sample import Cells, Sample, indicators
from crossmode.core.association.variant import Variant
from crossmode.core.confounds import Confounds
from crossmode.core.resampling import Dependence
from crossmode.core.tiles import TiledMatrix

COMPARING_MEANS = ("task", "multiblock", "mean contrasts", "pls_da")
WITHOUT_Y = ("task", "mean contrasts", "pca")
# Each true component has its own fifth of X, and its own two columns of Y.
X_SHARE, Y_COLUMNS = 5, 2


@dataclass(frozen=True, eq=False)
class Study:
    variant: Variant
    x: TiledMatrix
    sample: Sample
    dependence: Dependence


@dataclass(frozen=True)
class World:
    method: str
    n: int = 60
    p: int = 20
    q: int = 6
    strength: float = 1.0
    # The second component's strength, as a share of the first's.
    second: float = 0.75
    correlated: bool = False
    heavy_tails: bool = False
    confounds: int = 0
    # Groups differ in size and in variance, and the smallest varies most.
    groups: int = 1
    conditions: int = 1
    centring: str = "within_group"
    families: bool = False
    # Sites shift X and Y, differ in their share of each group, and are not removed.
    sites: int = 0
    # The weight of one factor that all scores share, and X does not. Out of `repr`, which seeds.
    general_factor: float = field(default=0, repr=False)

    def x_support(self, component: int) -> np.ndarray:
        return np.arange(self.p) // (self.p // X_SHARE) == component

    def y_support(self, component: int) -> np.ndarray:
        return np.arange(self.q) // Y_COLUMNS == component

    def draw(self, components: int, rng: np.random.Generator) -> Study:
        subject, condition = np.divmod(np.arange(self.n * self.conditions), self.conditions)
        family = np.repeat(np.arange(self.n), np.tile([1, 2, 3, 2], self.n)[: self.n])[subject]
        unit = family if self.families else subject
        shares = np.arange(2, self.groups + 2)
        group = np.repeat(np.arange(self.groups), shares * 100)[
            unit * shares.sum() * 100 // (unit.max() + 1)
        ]
        cells = Cells(group * self.conditions + condition, self.groups, self.conditions)
        site = (rng.integers(max(self.sites - 1, 1), size=self.n)[unit] + (group > 0)) * bool(
            self.sites
        )
        shared = [subject] * (self.conditions > 1) + [family] * self.families

        def noise(width: int, correlated: bool = False) -> np.ndarray:
            def unit_noise(rows: int) -> np.ndarray:
                size = rows, width
                values = (
                    rng.standard_t(3, size) / 3**0.5 if self.heavy_tails else rng.normal(size=size)
                )
                if correlated:
                    common = rng.normal(size=(rows, 3))[:, np.arange(width) % 3]
                    values = (values + common) / 2**0.5
                return values

            total = unit_noise(len(subject)) + sum(unit_noise(self.n)[each] for each in shared)
            return total / np.sqrt(1 + len(shared))

        x, y = noise(self.p, self.correlated), noise(self.q, self.correlated)
        if self.general_factor:
            y += self.general_factor * noise(1)
        if self.groups > 1:
            x *= np.where(group == 0, 1.5, 1)[:, None]
        for index, strength in enumerate([self.strength, self.strength * self.second][:components]):
            latent = noise(1)[:, 0]
            if self.method == "correlation contrasts":
                y_latent = latent * np.sign(self._cell_effects()[cells.codes, index])
            else:
                y_latent = latent
            y += strength * np.outer(y_latent, self.y_support(index))
            if self.method in COMPARING_MEANS:
                latent = latent * (self.method == "multiblock")
                latent = latent + self._cell_effects()[cells.codes, index]
            x += strength * np.outer(latent, self.x_support(index))
        confounds = noise(self.confounds) + 0.5 * (group + condition * (group == 0))[:, None]
        for values in (x, y):
            values += confounds @ rng.normal(size=(self.confounds, values.shape[1]))
            values += 0.5 * rng.normal(size=(max(self.sites, 1), values.shape[1]))[site]
        if self.conditions > 1 and self.method == "task":
            # A large main effect, of the kind that the centring is meant to remove.
            x += rng.normal(size=(cells.count, self.p))[
                group if self.centring == "within_group" else condition
            ]
        if self.method == "pls_da":
            y, cells = indicators(group), Cells.single(len(group))
        sample = Sample(
            y[:, :0] if self.method in WITHOUT_Y else y, Confounds.numeric(confounds), cells
        )
        clusters = [site] * bool(self.sites) + [family] * self.families
        return Study(self._variant(), TiledMatrix.of(x), sample, Dependence.of(subject, clusters))

    def _cell_effects(self) -> np.ndarray:
        """(cells, 2): orthogonal patterns that no centring removes."""

        def trends(count: int) -> np.ndarray:
            return np.linalg.qr(np.vander(np.linspace(-1, 1, count), increasing=True))[0][:, 1:]

        levels = [trends(count) for count in (self.groups, self.conditions) if count > 1]
        effects = (levels[0] if len(levels) == 1 else np.kron(*levels))[:, :2]
        return np.round(effects * np.sqrt(len(effects)), 12)

    def _variant(self) -> Variant:
        centring = self.centring if self.conditions > 1 else "within_condition"
        if self.method.endswith("contrasts"):
            of_means = self.method == "mean contrasts"
            matrix = self._cell_effects()
            matrix = matrix if of_means else np.kron(matrix, self.y_support(0)[:, None])
            return Contrasts(matrix=matrix / np.linalg.norm(matrix, axis=0), of_means=of_means)
        return {
            "pls": Variant(),
            "pls_da": Discriminant(),
            "task": Task(centring=centring),
            "multiblock": Multiblock(centring=centring),
            "cca": Canonical(x_reduction=self.n // 10 if self.p + self.q > self.n / 2 else None),
            "ridge cca": Canonical(alpha=float(self.p)),
            "pca": Principal(),
        }[self.method]
