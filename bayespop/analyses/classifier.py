"""SCAD and the lasso as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils import check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "The classifier needs scikit-learn: pip install 'bayespop[sklearn]'."
    ) from error

from bayespop.errors import InputError, check_count, listing, unknown
from bayespop.estimators.folds import class_sizes
from bayespop.estimators.selection.methods import logistic
from bayespop.estimators.selection.paths import LASSO, Shape
from bayespop.estimators.selection.tuning import checked_tuning, tune


class PenalisedLogisticClassifier(ClassifierMixin, BaseEstimator):
    """Logistic regression with a SCAD or lasso penalty, which it tunes by itself.

    It standardises the features and reports coefficients in their own units. As everywhere in
    scikit-learn, the second of the sorted `classes_` is the event.

    Parameters
    ----------
    method, tuning, penalty, rescaled, concavity, folds
        As in `bayespop.select`. The method is ``"scad"`` or ``"lasso"``.
    random_state
        Fixes the folds of cross-validation.

    Attributes
    ----------
    coef_, intercept_
        Arrays of shape (1, features) and (1,).
    penalty_
        The penalty that was chosen.
    """

    def __init__(
        self,
        method: str = "scad",
        *,
        tuning: str | None = None,
        penalty: float | None = None,
        rescaled: bool = False,
        concavity: float = 3.7,
        folds: int = 5,
        random_state: Any = None,
    ) -> None:
        self.method = method
        self.tuning = tuning
        self.penalty = penalty
        self.rescaled = rescaled
        self.concavity = concavity
        self.folds = folds
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the path of penalties and choose from it."""
        shapes = {"scad": Shape(self.concavity, bool(self.rescaled)), "lasso": LASSO}
        if self.method not in shapes:
            raise unknown("method", self.method, shapes)
        check_count("folds", self.folds, 2, 100)
        shape = shapes[self.method]
        tuning = checked_tuning(self.tuning if self.penalty is None else self.penalty, shape)
        x, y = validate_data(self, X, y, dtype=np.float64, order="F")
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            raise InputError(
                f"Only binary classification is supported. y has {len(self.classes_)} class(es): "
                f"{listing(self.classes_)}. For more than two, use OneVsRestClassifier."
            )
        if tuning in ("cv", "cv1se") and min(class_sizes(codes)) < 2:
            raise InputError("Cross-validation needs two rows of each class. Use tuning='bic'.")
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        tuned = tune(x, codes.astype(float), shape, tuning, folds=self.folds, rng=rng)
        coefficients = tuned.path.coefficients[tuned.best]
        self.intercept_, self.coef_ = coefficients[:1], np.zeros((1, x.shape[1]))
        self.coef_[0, tuned.path.columns] = coefficients[1:]
        self.penalty_ = float(tuned.path.penalties[tuned.best])
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """The log odds of the second class."""
        check_is_fitted(self)
        return (
            validate_data(self, X, dtype=np.float64, reset=False) @ self.coef_[0] + self.intercept_
        )

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class."""
        return logistic(np.outer(self.decision_function(X), [-1, 1]))

    def predict(self, X: Any) -> np.ndarray:
        """The more probable class."""
        event = self.decision_function(X) > 0
        return self.classes_[event.astype(int)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
