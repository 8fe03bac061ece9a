"""A separation as MNE's own `ICA` object, so that all of MNE's tools work on it."""

from copy import deepcopy
from importlib.util import find_spec
from typing import Any

import numpy as np

from lagsep.arrays import Floats
from lagsep.errors import LagsepError
from lagsep.fitting import separate
from lagsep.recording import Recording, as_recording
from lagsep.separation import Separation
from lagsep.statistics import Lags, survey

__all__ = ["fit_ica"]


def fit_ica(
    inst: Any,
    lags: Lags = "auto",
    method: str = "sobi",
    n_components: int | None = None,
    *,
    picks: Any = None,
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
        As in `lagsep.separate`.
    picks : str or sequence, optional
        Channel types, names or positions, as in MNE. By default the good data channels.
    **options
        Other arguments of `lagsep.separate`.

    Returns
    -------
    mne.preprocessing.ICA
        Fitted, with components in the order of the `Separation`. That is its attribute
        ``separation_``, which ``ICA.save`` does not keep.
    """
    if find_spec("mne") is None:
        raise ModuleNotFoundError("lagsep.mne needs MNE: pip install 'lagsep[mne]'", name="mne")
    import mne

    from lagsep.recording.mne import picked

    if not isinstance(inst, mne.io.BaseRaw | mne.BaseEpochs):
        raise LagsepError(f"Expected MNE's Raw or Epochs, not {type(inst).__name__}.")
    recording = as_recording(inst) if picks is None else picked(inst, picks)
    separation = separate(recording, lags, method, n_components, **options)
    for note in separation.notes:
        mne.utils.logger.info(note)

    recording = recording.take(separation.used.tolist())
    ica = mne.preprocessing.ICA()
    ica.info = _info(inst, recording.channel_names)
    ica.ch_names = ica.info["ch_names"]
    _set_matrices(ica, separation, recording)
    is_raw = isinstance(inst, mne.io.BaseRaw)
    ica.current_fit, ica.reject_ = ("raw", None) if is_raw else ("epochs", deepcopy(inst.reject))
    ica.method, ica.max_iter = method, separation.options["max_iter"]
    ica.fit_params = {"lags": list(separation.lags), **separation.options}
    ica.n_components_, ica.n_iter_ = separation.n_components, int(separation.n_iter)
    if n_components is not None and n_components > 1:  # read_ica would refuse a 1.
        ica.n_components = int(n_components)
    ica.n_samples_, ica.separation_ = separation.n_samples, separation
    ica._update_ica_names()
    return ica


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

    used, k = separation.used, separation.n_components
    mixing, reduced = separation.mixing[used], k < separation.rank
    covariance = mixing @ mixing.T
    if reduced:
        covariance = survey(recording.with_gaps(separation.glitches), (1,)).moments.covariance
    _, kinds = np.unique(ica.info.get_channel_types(), return_inverse=True)
    scales = np.sqrt(np.bincount(kinds, covariance.diagonal()) / np.bincount(kinds))[kinds]
    patterns = mixing / scales[:, None]
    basis = np.linalg.svd(patterns)[0].T
    whitener = np.diag(1 / scales)
    ica.pre_whitener_ = scales[:, None]

    if reduced:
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
            raise LagsepError(
                f"The types of channel differ in size by {scales.max() / scales.min():.0e}, too "
                "much for MNE with fewer components than the rank. Fit the types one by one."
            )

    covariance = whitener @ covariance @ whitener.T
    basis[k:] = _axes(basis[k:] @ covariance @ basis[k:].T) @ basis[k:]
    ica.pca_components_, ica.pca_mean_ = basis, whitener @ separation.mean[used]
    ica.pca_explained_variance_ = np.maximum(np.vecdot(basis @ covariance, basis), 0.0)
    ica.mixing_matrix_ = basis[:k] @ patterns
    ica.unmixing_matrix_ = np.linalg.inv(ica.mixing_matrix_)


def _axes(covariance: Floats) -> Floats:
    """Return the principal axes as rows, strongest first."""
    return np.linalg.eigh(covariance)[1].T[::-1]
