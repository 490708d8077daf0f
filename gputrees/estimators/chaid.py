"""CHAID (Kass, 1980), by the method that SPSS describes."""

from typing import Any

from sklearn.utils import Tags

from ..data.binning import Binning
from ..data.table import Data
from ..growth.config import FitConfig, SampleSize
from ..kernels.layout import BIN_END, FLOATING
from .base import Classifier, Regressor
from .docstrings import documented
from .options import read_costs
from .parameters import COMMON, NONE, as_count, integer, one_of
from .tree import Tree

MEANINGS = {
    "criterion": '"tschuprow" takes the highest t among the significant splits.',
    "max_bins": "Numeric columns are cut into this many quantiles first.",
    "min_samples_leaf": "The least weight in a branch: an amount, or a fraction of all.",
    "min_samples_split": "The least weight in a node that splits: an amount, or a fraction of all.",
}


class CHAID(Tree):
    _missing = FLOATING
    _drops_empty_rows = True
    _allowed = COMMON | {
        "criterion": one_of(["chi2", "tschuprow"]),
        "max_bins": integer(2, 65_536) | NONE,
    }

    alpha_merge: float
    alpha_split: float | None
    bonferroni: bool
    min_samples_split: float
    min_samples_leaf: float
    max_bins: int | None
    exhaustive: bool

    @property
    def _tests_counts(self) -> bool:
        return True

    def _config(self, data: Data, n_features: int, size: SampleSize) -> FitConfig:
        params = self._tree_params(
            data, n_features, getattr(self, "criterion", "f_test"), "merge"
        )._replace(
            placement=BIN_END,
            by_significance=True,
            min_weight_split=float(as_count(self.min_samples_split, size.weight, 2)),
            min_weight_leaf=float(as_count(self.min_samples_leaf, size.weight, 1)),
            alpha_merge=float(self.alpha_merge),
            alpha_split=float(self.alpha_split or 1.0),
            reports_p=True,
            bonferroni=bool(self.bonferroni),
            exhaustive=bool(self.exhaustive),
        )
        binning = Binning(int(self.max_bins), by_share=True) if self.max_bins else Binning()
        return FitConfig(params, binning, costs=read_costs(getattr(self, "costs", None), data))


@documented(**MEANINGS)
class CHAIDClassifier(Classifier, CHAID):
    """Merges levels that a chi-square test cannot tell apart, and splits on the least p-value."""

    def __init__(
        self,
        *,
        criterion: str = "chi2",
        alpha_merge: float = 0.05,
        alpha_split: float | None = 0.05,
        bonferroni: bool = True,
        max_depth: int | None = 3,
        min_samples_split: float = 100,
        min_samples_leaf: float = 50,
        max_bins: int | None = 10,
        exhaustive: bool = False,
        costs: Any = None,
        class_weight: Any = None,
        weights_are: str = "auto",
        first_split: Any = None,
        categorical_features: Any = "from_dtype",
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())


@documented(**MEANINGS)
class CHAIDRegressor(Regressor, CHAID):
    """Merges the levels that an F test cannot tell apart, and splits on the least p-value."""

    def __init__(
        self,
        *,
        alpha_merge: float = 0.05,
        alpha_split: float | None = 0.05,
        bonferroni: bool = True,
        max_depth: int | None = 3,
        min_samples_split: float = 100,
        min_samples_leaf: float = 50,
        max_bins: int | None = 10,
        exhaustive: bool = False,
        weights_are: str = "auto",
        first_split: Any = None,
        categorical_features: Any = "from_dtype",
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())

    def __sklearn_tags__(self) -> Tags:
        """SPSS's size limits allow only a split or two on scikit-learn's 200-row test table."""
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True
        return tags
