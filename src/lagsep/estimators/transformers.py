"""The transformers, which differ only in their method and its settings."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_array, check_is_fitted

from lagsep.arrays import Floats
from lagsep.errors import LagsepError, listing
from lagsep.estimators.stream import Stream, is_frame
from lagsep.fitting.pipeline import separate_screened
from lagsep.fitting.request import Request
from lagsep.fitting.screening import screen
from lagsep.recording import as_recording, locate
from lagsep.separation import Separation
from lagsep.solvers.result import MAX_ITER, TOL
from lagsep.solvers.time_frequency import PRECISION
from lagsep.statistics import Lags


class _NoFitYet(LagsepError, NotFittedError):  # type: ignore[misc]
    """The chunks so far have no answer. It is an AttributeError too, so `hasattr` says no."""


class _Separator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Passes its parameters to `separate`."""

    method: str
    _stream: Stream
    _fitted: Separation | None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit to a whole recording.

        Parameters
        ----------
        X : array of shape (samples, channels), or any input that `lagsep.separate` takes
            Rows in order of time. NaN marks a gap.
        y : None
            Not used.
        """
        data = _checked(X)
        request = self._request()
        screened = screen(data, request)
        self._fitted, _ = separate_screened(screened, request)
        self._stream = Stream.after(request, data, screened, self._fitted)
        self._remember_features(data, len(self._fitted.mean))
        return self

    def transform(self, X: Any) -> Any:
        """Recover the sources, row by row.

        Parameters
        ----------
        X : array of shape (samples, channels), or any input that `fit` takes
            Named columns are matched by name.

        Returns
        -------
        array of shape (samples, k)
            Of unit variance, and NaN in the gaps. Epochs give (epochs, samples, k).
        """
        separation = self.separation_
        data = _checked(X)
        if isinstance(data, np.ndarray) and data.shape[-1] != len(separation.mean):
            self._check_width(data)
        return separation.sources(data)

    def inverse_transform(self, X: Any) -> Any:
        """Mix sources back into channels.

        Parameters
        ----------
        X : array of shape (samples, k) or (epochs, samples, k), or a list of such

        Returns
        -------
        ndarray of shape (samples, channels), or epochs, or a list
        """
        mixing = self.mixing_
        if isinstance(X, list | tuple) and X and np.ndim(X[0]) > 1:
            return [self.inverse_transform(segment) for segment in X]
        if is_frame(X) and set(X.columns) == set(names := self.get_feature_names_out().tolist()):
            X = X[names]
        sources = check_array(X, ensure_all_finite=False, allow_nd=True)
        if sources.shape[-1] != mixing.shape[1]:
            raise LagsepError(
                f"Expected sources of shape (samples, {mixing.shape[1]}), not {sources.shape}."
            )
        return sources @ mixing.T + self.mean_

    @property
    def separation_(self) -> Separation:
        """The fit itself, with its notes and diagnostics, as `lagsep.infer` takes it."""
        check_is_fitted(self)
        try:
            return self._fitted or self._stream.separation
        except LagsepError as error:
            raise _NoFitYet(f"The chunks so far give no fit. {error}") from None

    @property
    def components_(self) -> Floats:
        """The unmixing matrix, of shape (k, channels)."""
        return self.separation_.unmixing

    @property
    def mixing_(self) -> Floats:
        """The mixing matrix, of shape (channels, k)."""
        return self.separation_.mixing

    @property
    def mean_(self) -> Floats:
        """The mean of each channel, of shape (channels,)."""
        return self.separation_.mean

    @property
    def n_iter_(self) -> int:
        """The number of iterations that the solver took."""
        return self.separation_.n_iter

    @property
    def _n_features_out(self) -> int:
        return self.separation_.n_components

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags

    def _request(self) -> Request:
        settings = self.get_params(deep=False)
        options = settings.pop("options", None) or {}
        return Request.of(**{"method": self.method, **settings, **options})

    def _remember_features(self, data: Any, n_channels: int) -> None:
        """Record a frame's columns, of which some may not be channels, as pipelines expect."""
        columns = list(data.columns) if is_frame(data) else []
        self.n_features_in_ = len(columns) or n_channels
        if columns and all(isinstance(name, str) for name in columns):
            self.feature_names_in_ = np.array(columns, object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _check_width(self, data: Any) -> None:
        """Refuse, in scikit-learn's words, columns that have no names and are too many or few."""
        named = is_frame(data) and hasattr(self, "feature_names_in_")
        shape = data.shape if isinstance(data, np.ndarray) or is_frame(data) else ()
        if shape and not named and shape[-1] != self.n_features_in_:
            raise LagsepError(
                f"X has {shape[-1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )


class _FromMoments(_Separator):
    """A separator whose method needs only lagged moments, so that it can take data in chunks."""

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add a chunk to the data so far, `fit`'s too. The fit is solved when it is next needed.

        Any chunking gives the result of `fit`, except that there is no second pass: glitches are
        warned of and not left out, and a channel is left out only if it has no value at all.

        Parameters
        ----------
        X : array or data frame of shape (samples, channels)
            The next rows, however few. Epochs, a list, a recording or an MNE object are added as
            segments of their own.
        y : None
            Not used.
        """
        data = _checked(X)
        request = self._request()
        if hasattr(self, "_stream"):
            self._check_width(data)
            self._stream = replace(self._stream, request=request).add(self._in_first_order(data))
        else:
            self._stream = Stream(request).add(data)
            self._remember_features(data, as_recording(data).n_channels)
        self._fitted = None
        return self

    def _in_first_order(self, data: Any) -> Any:
        """Put a frame's columns in the order of the first chunk's."""
        if not (is_frame(data) and hasattr(self, "feature_names_in_")):
            return data
        first = self.feature_names_in_.tolist()
        columns = list(data.columns)
        locate(first, columns)
        if extra := [repr(name) for name in columns if name not in first]:
            raise LagsepError(f"The first chunk had no column {listing(extra)}.")
        return data if columns == first else data[first]


class TimeFrequency(_Separator):
    """The time-frequency likelihood, which is the default of `lagsep.separate`.

    It tells sources apart by their spectra, by when they are loud and by how spiky they are. It
    needs the samples, so it has no `partial_fit`. The attributes are those of `SOBI`.

    Parameters
    ----------
    n_components : int or "auto", optional
        As in `lagsep.separate`.
    precision : float
        Stop when a step is within this share of the sampling error.
    sensor_noise : bool
        Allow for noise in each sensor, where the data show it.
    sampling_rate, keep_glitches, max_iter
        As in `lagsep.separate`.

    References
    ----------
    D. T. Pham and P. Garat (1997). Blind separation of mixture of independent sources through a
    quasi-maximum likelihood approach. IEEE Trans. Signal Processing 45(7).

    Examples
    --------
    >>> data = lagsep.simulate.mixture("ar4", rng=0).data
    >>> lagsep.TimeFrequency().fit_transform(data).shape
    (10000, 3)
    """

    method = "time-frequency"

    def __init__(
        self,
        n_components: int | str | None = None,
        *,
        precision: float = PRECISION,
        sensor_noise: bool = True,
        sampling_rate: float | None = None,
        keep_glitches: bool = False,
        max_iter: int = MAX_ITER,
    ) -> None:
        self.n_components = n_components
        self.precision = precision
        self.sensor_noise = sensor_noise
        self.sampling_rate = sampling_rate
        self.keep_glitches = keep_glitches
        self.max_iter = max_iter


class SOBI(_FromMoments):
    """Second-order blind identification: joint diagonalisation of lagged covariances.

    Parameters
    ----------
    n_components : int or "auto", optional
        How many principal components of the standardised channels to keep. By default, the rank.
    lags : int, duration, sequence or "auto"
        K means 1..K, and a sequence is taken as it is.
    method : str
        "sobi" is the symmetric estimator and "sobi-def" the one by deflation. Any other method of
        `lagsep.separate`, such as "mle", works too.
    solver : {"auto", "jacobi", "fixed-point"}
    options : dict, optional
        The method's own settings.
    sampling_rate, keep_glitches, tol, max_iter
        As in `lagsep.separate`.

    Attributes
    ----------
    components_ : ndarray of shape (k, channels)
    mixing_ : ndarray of shape (channels, k)
    mean_ : ndarray of shape (channels,)
    n_iter_ : int
    separation_ : Separation
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        These two count all columns of a data frame. Times and labels are not channels.

    References
    ----------
    A. Belouchrani, K. Abed-Meraim, J.-F. Cardoso and E. Moulines (1997). A blind source separation
    technique using second-order statistics. IEEE Trans. Signal Processing 45, 434-444.

    K. Illner et al. (2015). Model selection using limiting distributions of second-order blind
    source separation algorithms. Signal Processing. doi:10.1016/j.sigpro.2015.01.017.

    Examples
    --------
    >>> data = lagsep.simulate.mixture("ar4", rng=0).data
    >>> sobi = lagsep.SOBI(lags=10)
    >>> sources = sobi.fit_transform(data)
    >>> np.allclose(sobi.inverse_transform(sources), data)
    True
    """

    def __init__(
        self,
        n_components: int | str | None = None,
        *,
        lags: Lags = "auto",
        method: str = "sobi",
        solver: str = "auto",
        options: dict[str, Any] | None = None,
        sampling_rate: float | None = None,
        keep_glitches: bool = False,
        tol: float = TOL,
        max_iter: int = MAX_ITER,
    ) -> None:
        self.n_components = n_components
        self.lags = lags
        self.method = method
        self.solver = solver
        self.options = options
        self.sampling_rate = sampling_rate
        self.keep_glitches = keep_glitches
        self.tol = tol
        self.max_iter = max_iter


class TDSEP(_FromMoments):
    """Temporal decorrelation source separation (Ziehe and Müller 1998).

    Its default method is `SOBI`'s under another name. The attributes are those of `SOBI`.

    Parameters
    ----------
    method : str
        "tdsep", "tdsep-avg" for the averaged approximation, or "tdsep-hybrid" for eq. (4).
    n_components, lags, solver, options, sampling_rate, keep_glitches, tol, max_iter
        As in `SOBI`.

    References
    ----------
    A. Ziehe and K.-R. Müller (1998). TDSEP: an efficient algorithm for blind separation using time
    structure. ICANN, 675-680.

    Examples
    --------
    >>> data = lagsep.simulate.mixture("ar4", rng=0).data
    >>> lagsep.TDSEP(lags=10, method="tdsep-avg").fit_transform(data).shape
    (10000, 3)
    """

    def __init__(
        self,
        n_components: int | str | None = None,
        *,
        lags: Lags = "auto",
        method: str = "tdsep",
        solver: str = "auto",
        options: dict[str, Any] | None = None,
        sampling_rate: float | None = None,
        keep_glitches: bool = False,
        tol: float = TOL,
        max_iter: int = MAX_ITER,
    ) -> None:
        self.n_components = n_components
        self.lags = lags
        self.method = method
        self.solver = solver
        self.options = options
        self.sampling_rate = sampling_rate
        self.keep_glitches = keep_glitches
        self.tol = tol
        self.max_iter = max_iter


class AMUSE(_FromMoments):
    """Separation by the eigenvectors of one lagged covariance. The attributes are `SOBI`'s.

    Parameters
    ----------
    lags : sequence of one lag, or "auto"
        Lag 1 by default. For lag 5, pass ``[5]``.
    n_components, sampling_rate, keep_glitches
        As in `SOBI`.

    References
    ----------
    L. Tong, V. C. Soon, Y. F. Huang and R. Liu (1990). AMUSE: a new blind identification algorithm.
    IEEE ISCAS, 1784-1787.

    Examples
    --------
    >>> data = lagsep.simulate.mixture("ar4", rng=0).data
    >>> lagsep.AMUSE(lags=[2]).fit(data).separation_.lags
    (2,)
    """

    method = "amuse"

    def __init__(
        self,
        n_components: int | str | None = None,
        *,
        lags: Lags = "auto",
        sampling_rate: float | None = None,
        keep_glitches: bool = False,
    ) -> None:
        self.n_components = n_components
        self.lags = lags
        self.sampling_rate = sampling_rate
        self.keep_glitches = keep_glitches


class ACDC(_FromMoments):
    """Yeredor's non-orthogonal joint diagonalisation. The attributes are those of `SOBI`.

    Parameters
    ----------
    n_components, lags, sampling_rate, keep_glitches, tol, max_iter
        As in `SOBI`.

    References
    ----------
    A. Yeredor (2002). Non-orthogonal joint diagonalization in the least-squares sense with
    application in blind source separation. IEEE Trans. Signal Processing 50, 1545-1553.

    Examples
    --------
    >>> data = lagsep.simulate.mixture("ar4", rng=0).data
    >>> lagsep.ACDC(lags=10).fit(data).mixing_.shape
    (3, 3)
    """

    method = "acdc"

    def __init__(
        self,
        n_components: int | str | None = None,
        *,
        lags: Lags = "auto",
        sampling_rate: float | None = None,
        keep_glitches: bool = False,
        tol: float = TOL,
        max_iter: int = MAX_ITER,
    ) -> None:
        self.n_components = n_components
        self.lags = lags
        self.sampling_rate = sampling_rate
        self.keep_glitches = keep_glitches
        self.tol = tol
        self.max_iter = max_iter


def _checked(data: Any) -> Any:
    """Hold plain arrays to scikit-learn's rules, without a copy or a pass over the values."""
    if isinstance(data, list | tuple):
        plain = not data or (
            isinstance(data[0], list | tuple | np.ndarray) and np.ndim(data[0]) < 2
        )
    else:
        plain = issparse(data) or (isinstance(data, np.ndarray) and not np.ma.isMaskedArray(data))
    return check_array(data, ensure_all_finite=False, allow_nd=True) if plain else data
