"""Classify a school, and each fish in it, as healthy or sick."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..._utils.io import Archive
from ..._utils.validation import FloatArray, check_int
from ...trajectory import Trajectory
from .detector_inputs import (
    Schools,
    as_fish_labels,
    check_metadata,
    iterate_features,
    select_school_features,
    select_training_rows,
    stack_with_padding,
)
from .school_features import Look, convert_feature_units

ARCHIVE = Archive("Detector", version=2)

#: The fields of a `Look` that a detector can use.
FEATURE_GROUPS = ("order", "crocker", "fish")


class Detector(ClassifierMixin, BaseEstimator):
    """A neural classifier of schools, which uses only their tracked positions. It needs torch.

    One small network scores each fish from its row of the :func:`look`, and a second pools those
    scores with the school's order parameters and crocker. It is valid only for schools like those
    in training. It rejects one that is recorded differently or differs much in size.

    Every method accepts trajectories or their looks, also as the values of a dict. From a generator
    of trajectories, only one is in memory at a time. Schools are converted to the first known units
    in training, which are `length_unit_` and `time_unit_`.

    Parameters
    ----------
    sees : sequence of "order", "crocker" and "fish"
        The fields of a :class:`Look` to use.
    seed : int
        The random seed of the training.

    Examples
    --------
    It is a scikit-learn estimator. :meth:`fit` has an example of training.

    >>> sw.learn.Detector(sees=["order", "fish"]).get_params()
    {'seed': 0, 'sees': ['order', 'fish']}
    """

    classes_ = np.array([False, True])

    def __init__(self, sees: Sequence[str] = FEATURE_GROUPS, seed: int = 0) -> None:
        self.sees = sees
        self.seed = seed

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, schools: Schools, sick: Iterable[ArrayLike]) -> Self:
        """Train the networks.

        Parameters
        ----------
        schools : iterable of Trajectory or Look
            Both healthy schools and schools with sick fish.
        sick : iterable of bool, or of bool arrays (fish,)
            A label for each school, or for each of its fish. Labels for single fish make a much
            better detector, and :meth:`which` needs them.

        Returns
        -------
        Detector
            This detector, trained.

        Examples
        --------
        >>> models = [sw.models.FishSchool(), sw.models.FishSchool.sick(0.5)] * 3
        >>> schools = [model.simulate(10, 60, seed=seed) for seed, model in enumerate(models)]
        >>> labels = [model.is_sick(10) for model in models]
        >>> detector = sw.learn.Detector().fit(schools, labels)
        >>> detector.knows_fish_  # it had a label for each fish
        True
        """
        from .set_network import train_set_network

        if not self.sees or set(self.sees) - set(FEATURE_GROUPS):
            raise ValueError(
                f"sees must be a non-empty subset of {FEATURE_GROUPS}, not {self.sees!r}."
            )
        seed = check_int("seed", self.seed, minimum=0)
        looks = list(iterate_features(schools))
        labels_by_school = as_fish_labels(sick, looks)
        school_labels = np.array([labels.any() for labels in labels_by_school])
        if school_labels.all() or not school_labels.any():
            raise ValueError(
                f"sick has only one class: {school_labels.sum()} of {len(looks)} schools have sick "
                "fish. Training requires both healthy schools and schools with sick fish."
            )
        length_unit = _find_first_unit(features.units[0] for features in looks)
        time_unit = _find_first_unit(features.units[1] for features in looks)
        looks = [convert_feature_units(features, length_unit, time_unit) for features in looks]

        school_features = np.array(
            [select_school_features(features, self.sees) for features in looks]
        )
        if "fish" in self.sees:
            row_masks = list(map(select_training_rows, looks))
            fish_features = stack_with_padding(
                [features.fish[mask] for features, mask in zip(looks, row_masks)]
            )
            fish_labels = stack_with_padding(
                [labels[mask] for labels, mask in zip(labels_by_school, row_masks)]
            )
        else:  # the network needs a fish, so each school gets one unlabelled row of zeros
            fish_features = np.zeros((len(looks), 1, looks[0].fish.shape[1]))
            fish_labels = np.full((len(looks), 1), np.nan)
        self.knows_fish_ = bool((fish_labels == 1).any())
        if not self.knows_fish_:
            fish_labels[:] = np.nan
        self.network_ = train_set_network(
            school_features, fish_features, school_labels, fish_labels, seed
        )

        metadata = np.array([features.film for features in looks])
        self.metadata_range_ = np.array([metadata.min(axis=0), metadata.max(axis=0)])
        self.length_unit_ = length_unit
        self.time_unit_ = time_unit
        self.imputes_gaps_ = True
        return self

    def decision_function(self, schools: Schools) -> FloatArray:
        """Compute the evidence that each school has sick fish.

        Parameters
        ----------
        schools : iterable of Trajectory or Look
            Recorded as those in training were.

        Returns
        -------
        array (schools,)
            Natural log odds, for equal prior odds. Positive values favour sickness.

        Examples
        --------
        >>> models = [sw.models.FishSchool(), sw.models.FishSchool.sick(0.5)] * 3
        >>> schools = [model.simulate(10, 60, seed=seed) for seed, model in enumerate(models)]
        >>> labels = [model.is_sick(10) for model in models]
        >>> detector = sw.learn.Detector().fit(schools, labels)
        >>> np.sign(detector.decision_function(schools[:2]))
        array([-1.,  1.])
        """
        predictions = map(self._predict_log_odds, self._iterate_features(schools))
        return np.array([school_log_odds for school_log_odds, _ in predictions])

    def predict(self, schools: Schools) -> NDArray[np.bool_]:
        """Classify each school as healthy or as having sick fish.

        Parameters
        ----------
        schools : iterable of Trajectory or Look
            Recorded as those in training were.

        Returns
        -------
        bool array (schools,)
            True where :meth:`decision_function` is positive.

        Examples
        --------
        >>> models = [sw.models.FishSchool(), sw.models.FishSchool.sick(0.5)] * 3
        >>> schools = [model.simulate(10, 60, seed=seed) for seed, model in enumerate(models)]
        >>> labels = [model.is_sick(10) for model in models]
        >>> detector = sw.learn.Detector().fit(schools, labels)
        >>> detector.predict(schools[:2])
        array([False,  True])
        """
        return self.decision_function(schools) > 0

    def predict_proba(self, schools: Schools) -> FloatArray:
        """Compute the probabilities that each school is healthy, and that it has sick fish.

        Parameters
        ----------
        schools : iterable of Trajectory or Look
            Recorded as those in training were.

        Returns
        -------
        array (schools, 2)
            The columns are healthy and sick, for equal prior odds. Each row sums to 1.

        Examples
        --------
        >>> models = [sw.models.FishSchool(), sw.models.FishSchool.sick(0.5)] * 3
        >>> schools = [model.simulate(10, 60, seed=seed) for seed, model in enumerate(models)]
        >>> labels = [model.is_sick(10) for model in models]
        >>> detector = sw.learn.Detector().fit(schools, labels)
        >>> detector.predict_proba(schools[:2]).round()
        array([[1., 0.],
               [0., 1.]])
        """
        return expit(np.outer(self.decision_function(schools), [-1, 1]))

    def score(
        self, X: Schools, y: Iterable[ArrayLike], sample_weight: ArrayLike | None = None
    ) -> float:
        """Evaluate the accuracy of :meth:`predict`.

        Parameters
        ----------
        X : iterable of Trajectory or Look
            The schools.
        y : iterable of bool, or of bool arrays (fish,)
            Labels, as for :meth:`fit`. A school is sick if any of its fish is.
        sample_weight : array (schools,), optional
            By default the schools count equally.

        Returns
        -------
        float
            The fraction of the schools that are classified correctly.

        Examples
        --------
        This is the accuracy in training. To evaluate a detector, use other schools.

        >>> models = [sw.models.FishSchool(), sw.models.FishSchool.sick(0.5)] * 3
        >>> schools = [model.simulate(10, 60, seed=seed) for seed, model in enumerate(models)]
        >>> labels = [model.is_sick(10) for model in models]
        >>> detector = sw.learn.Detector().fit(schools, labels)
        >>> detector.score(schools, labels)
        1.0
        """
        looks = list(self._iterate_features(X))
        is_sick = [labels.any() for labels in as_fish_labels(y, looks)]
        return float(accuracy_score(is_sick, self.predict(looks), sample_weight=sample_weight))

    def which(self, school: Trajectory | Look) -> FloatArray:
        """Compute the probability that each fish is sick.

        This requires "fish" in `sees`, and training with a label for each fish.

        Parameters
        ----------
        school : Trajectory or Look

        Returns
        -------
        array (fish,)
            NaN for a fish whose steps were measured in under a tenth of the frames.

        Examples
        --------
        >>> models = [sw.models.FishSchool(), sw.models.FishSchool.sick(0.5)] * 3
        >>> schools = [model.simulate(10, 60, seed=seed) for seed, model in enumerate(models)]
        >>> labels = [model.is_sick(10) for model in models]
        >>> detector = sw.learn.Detector().fit(schools, labels)
        >>> np.flatnonzero(detector.which(schools[1]) > 0.5)
        array([0, 1, 2, 3, 4])
        """
        [features] = self._iterate_features([school])
        _, fish_log_odds = self._predict_log_odds(features)
        if not self.knows_fish_:
            raise ValueError(
                "which() requires a detector that has 'fish' in sees and was fitted with a label "
                f"for each fish. This one has sees={self.sees!r} and knows_fish_=False."
            )
        absent_mask = np.isnan(features.fish).any(axis=1)
        return np.where(absent_mask, np.nan, expit(fish_log_odds))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the trained detector to a file that :meth:`load` opens.

        Parameters
        ----------
        path : str or path
            Used exactly as given. The usual suffix is ``.npz``.

        Returns
        -------
        None
            The file holds the weights, the units, and the range of the training recordings.

        Examples
        --------
        >>> models = [sw.models.FishSchool(), sw.models.FishSchool.sick(0.5)] * 3
        >>> schools = [model.simulate(10, 60, seed=seed) for seed, model in enumerate(models)]
        >>> labels = [model.is_sick(10) for model in models]
        >>> detector = sw.learn.Detector().fit(schools, labels)
        >>> detector.save("detector.npz")
        >>> sw.learn.Detector.load("detector.npz").sees
        ('order', 'crocker', 'fish')
        """
        from .set_network import export_weights

        check_is_fitted(self)
        header = {
            "sees": list(self.sees),
            "seed": int(self.seed),
            "knows_fish": self.knows_fish_,
            "length_unit": self.length_unit_,
            "time_unit": self.time_unit_,
            "imputes_gaps": self.imputes_gaps_,
        }
        ARCHIVE.write(path, header, {"films": self.metadata_range_} | export_weights(self.network_))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Open a file from :meth:`save`. No code in a file is ever run.

        Parameters
        ----------
        path : str or path
            A file from this version of the library, or an earlier one.

        Returns
        -------
        Detector
            Trained, with the predictions of the detector that was saved.

        Examples
        --------
        >>> models = [sw.models.FishSchool(), sw.models.FishSchool.sick(0.5)] * 3
        >>> schools = [model.simulate(10, 60, seed=seed) for seed, model in enumerate(models)]
        >>> labels = [model.is_sick(10) for model in models]
        >>> detector = sw.learn.Detector().fit(schools, labels)
        >>> detector.save("detector.npz")
        >>> sw.learn.Detector.load("detector.npz").predict(schools[:2])
        array([False,  True])
        """
        from .set_network import restore_set_network

        def build_detector(header: dict, arrays: dict) -> Any:
            detector = cls(tuple(header["sees"]), header["seed"])
            detector.knows_fish_ = header["knows_fish"]
            detector.metadata_range_ = arrays.pop("films")
            detector.network_ = restore_set_network(arrays)
            # Version 1 has none of these keys.
            detector.length_unit_ = header.get("length_unit", "")
            detector.time_unit_ = header.get("time_unit", "")
            detector.imputes_gaps_ = header.get("imputes_gaps", False)
            return detector

        return ARCHIVE.open(path, build_detector)

    def _iterate_features(self, schools: Schools) -> Iterator[Look]:
        """Return the features of `schools`, computed as in training and in its units."""
        check_is_fitted(self, "network_")
        return (
            convert_feature_units(features, self.length_unit_, self.time_unit_)
            for features in iterate_features(schools, self.imputes_gaps_)
        )

    def _predict_log_odds(self, features: Look) -> tuple[float, FloatArray]:
        """Return the log odds of sickness for one school, and for each of its fish."""
        from .set_network import predict_log_odds

        check_metadata(features.film, self.metadata_range_)
        school_features = select_school_features(features, FEATURE_GROUPS)
        return predict_log_odds(self.network_, school_features, features.fish)


def _find_first_unit(units: Iterable[str]) -> str:
    """Return the first of `units` that is not empty, or ""."""
    return next((str(unit) for unit in units if unit), "")
