"""A separation as MNE's own `ICA` object, so that all of MNE's tools work on it."""

import math
from collections.abc import Mapping
from copy import copy, deepcopy
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from lagsep.arrays import Floats
from lagsep.cleaning.shared_noise import component_covariance, unpredicted
from lagsep.errors import LagsepError, counted, listing
from lagsep.fitting import separate
from lagsep.recording import Recording, as_recording
from lagsep.recording.annotations import Annotation, annotated_segments, with_segments
from lagsep.separation import Separation
from lagsep.statistics import Lags, survey

__all__ = ["fit_ica"]


def fit_ica(
    inst: Any,
    lags: Lags = "auto",
    method: str = "auto",
    n_components: int | float | str | None = None,
    *,
    picks: Any = None,
    reject: Mapping[str, float] | None = None,
    flat: Mapping[str, float] | None = None,
    tstep: float = 2.0,
    decim: int | None = None,
    random_state: Any = None,
    verbose: Any = None,
    **options: Any,
) -> Any:
    """Separate a `Raw` or an `Epochs`, and return the fit as MNE's `ICA`.

    Bad channels and spans annotated as bad are left out, and no lag crosses the edge of an epoch
    or a join of files. As for any ICA, high-pass the data first.

    Parameters
    ----------
    inst : mne.io.Raw or mne.Epochs
        It need not be preloaded, and is not changed.
    lags, method, n_components
        As in `lagsep.separate`. As in MNE, `n_components` can also be a share of the variance to
        keep, such as 0.99.
    picks : str or sequence, optional
        Channel types, names or positions, as in MNE. By default the good data channels.
    reject, flat : dict, optional
        For each type of channel, the largest and the smallest peak-to-peak amplitude of an epoch,
        or of a window of a `Raw`, that is fitted.
    tstep : float, default 2.0
        The length of those windows, in seconds.
    decim, random_state : optional
        Accepted as in MNE, and without effect: every sample is used, and nothing is random.
    verbose : optional
        MNE's level of logging. The fit's notes are logged as information.
    **options
        Other arguments of `lagsep.separate`.

    Returns
    -------
    mne.preprocessing.ICA
        Fitted, with components in the order of the `Separation`. That is its attribute
        ``separation_``, which ``ICA.save`` does not keep.

    Examples
    --------
    >>> import mne
    >>> data = 1e-5 * lagsep.simulate.mixture("ar4", rng=0).data
    >>> raw = mne.io.RawArray(data.T, mne.create_info(3, 250, "eeg"), verbose=False)
    >>> ica = lagsep.mne.fit_ica(raw, verbose=False)
    >>> cleaned = ica.apply(raw.copy(), exclude=[0], verbose=False)
    >>> ica.get_sources(cleaned).get_data().std(axis=1).round(2)
    array([0., 1., 1.])
    """
    if find_spec("mne") is None:
        raise ModuleNotFoundError("lagsep.mne needs MNE: pip install 'lagsep[mne]'", name="mne")
    import mne

    from lagsep.recording.mne import picked

    if not isinstance(inst, mne.io.BaseRaw | mne.BaseEpochs):
        raise LagsepError(f"Expected MNE's Raw or Epochs, not {type(inst).__name__}.")
    recording = as_recording(inst) if picks is None else picked(inst, picks)
    info = _info(inst, recording.channel_names)
    is_raw = isinstance(inst, mne.io.BaseRaw)
    if reject or flat:
        window = math.ceil(tstep * info["sfreq"]) if is_raw else len(inst.times)
        recording = _without_rejected(recording, info, reject or {}, flat or {}, window)
    if isinstance(n_components, float):
        n_components = _count_explaining(n_components, recording, info)
    if options.get("max_iter") == "auto":
        del options["max_iter"]
    separation = separate(recording, lags, method, n_components, **options)
    with mne.use_log_level(verbose):
        for note in separation.notes:
            mne.utils.logger.info(note)

    recording = recording.take(separation.used.tolist())
    ica = mne.preprocessing.ICA()
    ica.info = _info(inst, recording.channel_names)
    ica.ch_names = ica.info["ch_names"]
    _set_matrices(ica, separation, recording)
    ica.current_fit = "raw" if is_raw else "epochs"
    ica.reject_ = deepcopy(reject if reject or is_raw else inst.reject)
    ica.method = separation.method
    ica.max_iter = separation.options["max_iter"]
    ica.fit_params = {"lags": list(separation.lags), **separation.options}
    if n_components is not None and separation.n_components > 1:  # read_ica would refuse a 1.
        ica.n_components = separation.n_components
    ica.n_components_ = separation.n_components
    ica.n_iter_ = int(separation.n_iter)
    ica.n_samples_ = separation.n_samples
    ica.separation_ = separation
    ica._update_ica_names()
    # The object stays MNE's own class. A partial, unlike a closure, is copied and pickled with it.
    ica.apply = partial(_apply, ica)
    return ica


def _apply(
    ica: Any, inst: Any, include: Any = None, exclude: Any = None, *arguments: Any, **options: Any
) -> Any:
    """Call `ICA.apply`, which goes by position and knows no sensor noise, on a fit made to suit."""
    if missing := [name for name in ica.ch_names if name not in inst.ch_names]:
        raise LagsepError(f"The data lack {listing(missing)}, which the ICA was fitted to.")
    order = np.argsort([inst.ch_names.index(name) for name in ica.ch_names])
    moved = copy(ica)
    moved.pca_components_ = ica.pca_components_[:, order]
    moved.pca_mean_ = ica.pca_mean_[order]
    moved.pre_whitener_ = ica.pre_whitener_[order]
    if ica.noise_cov is not None:
        moved.pre_whitener_ = moved.pre_whitener_[:, order]
    if ica.separation_.noise.any():
        removed = np.union1d(ica.exclude, [] if exclude is None else exclude)
        if include is not None and len(include):
            removed = np.setdiff1d(range(ica.n_components_), include)
        moved.mixing_matrix_ = _keeping_shared_noise(ica, removed.astype(int).tolist())
    return type(ica).apply(moved, inst, include, exclude, *arguments, **options)


def _keeping_shared_noise(ica: Any, removed: list[int]) -> Floats:
    """Return a mixing matrix whose kept columns put back what they predict of the removed ones."""
    fit = ica.separation_
    removed = [component for component in removed if 0 <= component < fit.n_components]
    covariance = component_covariance(fit.unmixing, fit.noise)
    return ica.mixing_matrix_ - ica.mixing_matrix_[:, removed] @ unpredicted(covariance, removed)


def _without_rejected(
    recording: Recording,
    info: Any,
    reject: Mapping[str, float],
    flat: Mapping[str, float],
    window: int,
) -> Recording:
    """Leave out the windows in which a channel's peak-to-peak amplitude is outside its limits."""
    import mne

    known = mne.io.get_channel_type_constants(include_defaults=True)
    if unknown := [repr(kind) for kind in (*reject, *flat) if kind not in known]:
        raise LagsepError(f"{listing(unknown)} is no type of channel. Use one such as 'eeg'.")
    types = info.get_channel_types()
    most = [reject.get(kind, np.inf) for kind in types]
    least = [flat.get(kind, 0.0) for kind in types]
    rejected = []
    for first, last in recording.segments.tolist():
        for start in range(first, last, window):
            rows = recording.read(start, min(start + window, last))
            spans = np.ptp(rows, axis=0)
            if (spans > most).any() or (spans < least).any():
                rejected.append(Annotation(start, len(rows), "BAD_amplitude"))
    n_rejected = sum(int(one.duration) for one in rejected)
    if n_rejected == recording.lengths.sum():
        raise LagsepError("Every window is outside the limits of reject or flat. EEG is in volts.")
    segments, _ = annotated_segments(recording.n_samples, with_segments([], recording) + rejected)
    note = f"Left out {counted(n_rejected, 'sample')} outside the limits of reject or flat."
    return replace(recording, segments=segments, notes=[*recording.notes, note])


def _count_explaining(share: float, recording: Recording, info: Any) -> int:
    """Count the principal components that hold over a share of the variance, as MNE does."""
    if not 0 < share < 1:
        raise LagsepError(f"n_components must be a count or lie between 0 and 1, not {share}.")
    covariance = survey(recording, (1,)).moments.covariance
    scales = _type_scales(info, covariance)
    variances = np.linalg.eigvalsh(covariance / np.outer(scales, scales))[::-1]
    return int(np.searchsorted(np.cumsum(variances), share * variances.sum(), "right")) + 1


def _type_scales(info: Any, covariance: Floats) -> Floats:
    """Give each channel the root mean variance of its type, by which MNE pre-whitens."""
    _, kinds = np.unique(info.get_channel_types(), return_inverse=True)
    return np.sqrt(np.bincount(kinds, covariance.diagonal()) / np.bincount(kinds))[kinds]


def _info(inst: Any, names: list[str]) -> Any:
    import mne

    with mne.use_log_level("error"):
        info = mne.pick_info(inst.info, [inst.ch_names.index(name) for name in names])
    # The fit already lies where active projectors leave the data. ICA.apply would project again,
    # which changes the data if a channel that the projectors covered has since been left out.
    info["projs"].clear()
    info["comps"].clear()
    return info


def _set_matrices(ica: Any, separation: Separation, recording: Recording) -> None:
    """Factor the fit as MNE does: a pre-whitener, an orthogonal basis and a square matrix."""
    import mne

    used = separation.used
    k = separation.n_components
    mixing = separation.mixing[used]
    covariance = mixing @ mixing.T
    if separation.is_tall:
        covariance = survey(separation.as_fitted(recording), (1,)).moments.covariance
    scales = _type_scales(ica.info, covariance)
    patterns = mixing / scales[:, None]
    basis = np.linalg.svd(patterns)[0].T
    whitener = np.diag(1 / scales)
    ica.pre_whitener_ = scales[:, None]

    if separation.is_tall:
        # MNE takes the data left over to be orthogonal to the patterns, which here they are not.
        # A whole matrix as pre-whitener can make them so and leave the patterns as they are. MNE
        # takes such a matrix when there is a noise covariance, so it gets the one that matches.
        span = _axes(whitener @ covariance @ whitener)[: separation.rank]
        filters = separation.unmixing[:, used] * scales @ span.T @ span
        shear = patterns @ filters + basis[k:].T @ basis[k:]
        ica.pre_whitener_ = whitener = shear / scales
        root = np.linalg.inv(shear) * scales[:, None]
        ica.noise_cov = mne.Covariance(root @ root.T, ica.ch_names, [], [], separation.n_samples)
        # ICA.apply goes back by this pseudo-inverse, which silently drops what is much smaller.
        back = np.linalg.pinv(whitener, rcond=1e-14) @ shear / scales[:, None]
        if not np.allclose(back, np.eye(len(used)), atol=1e-4):
            sizes = separation.deviations[used]
            raise LagsepError(
                f"The channels differ in size by {sizes.max() / sizes.min():.0e}, too much for MNE "
                "with fewer components than the rank. Fit each type of channel by itself."
            )

    covariance = whitener @ covariance @ whitener.T
    basis[k:] = _axes(basis[k:] @ covariance @ basis[k:].T) @ basis[k:]
    ica.pca_components_ = basis
    ica.pca_mean_ = whitener @ separation.mean[used]
    ica.pca_explained_variance_ = np.maximum(np.vecdot(basis @ covariance, basis), 0.0)
    ica.mixing_matrix_ = basis[:k] @ patterns
    ica.unmixing_matrix_ = np.linalg.inv(ica.mixing_matrix_)


def _axes(covariance: Floats) -> Floats:
    """Return the principal axes as rows, strongest first."""
    return np.linalg.eigh(covariance)[1].T[::-1]
