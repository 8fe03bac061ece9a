"""Taking sources out of a recording, and leaving all else as it is.

In the plain case that is ``x - mixing @ unmixing @ (x - mean)`` for the chosen components. But
whatever else one channel holds would pass through those weights into all the others. So the
sources are measured without it: offsets (`survey`), drift (`bands`), sensor noise (`shared_noise`),
and gaps, glitches and dead stretches (`weights`). Data that the fit does not describe are refused
(`checks`, `order`), but never its own (`fingerprint`).
"""

from dataclasses import replace

from lagsep.cleaning import checks
from lagsep.cleaning.bands import OneBand, TwoBands
from lagsep.cleaning.fitted import Fitted
from lagsep.cleaning.order import check_order
from lagsep.cleaning.subtraction import Subtraction
from lagsep.cleaning.survey import Survey
from lagsep.cleaning.weights import Model
from lagsep.recording import Recording
from lagsep.recording.highpass import highpass
from lagsep.statistics.dead import find_deaths, without_dead_stretches
from lagsep.statistics.glitches import find_glitches, learn_rule, without_glitches
from lagsep.statistics.variogram import STEP_LAGS

#: Removal lowers each channel's variance. Where it would raise one by this factor, it is spreading
#: something that the fit did not see. Sources would have to correlate by 0.3 to do that alone.
_SPREADING = 1.1
#: Channels that are this much larger than in the fit may hold drift.
_GROWN = 2.0
#: Where the fit had no filter, drift is what lies below EEG's customary cutoff, in hertz, and has
#: a period of at least so many samples.
_USUAL_CUTOFF = 1.0
_SHORTEST_PERIOD = 100


def stream_remove(fit: Fitted, recording: Recording, components: list[int]) -> Recording:
    """Survey a recording, and return it without the components, computed as it is read."""
    columns = fit.columns_in(recording)
    if not components or not recording.n_samples:
        return recording.refusing_infinity()
    model = Model.of(fit, components)
    # Without a sampling rate, frequencies are in cycles per sample.
    rate = recording.sampling_rate or fit.layout.sampling_rate or 1.0
    channels = replace(recording.take(columns), sampling_rate=rate)
    by_position = not (fit.layout.named and recording.named)
    survey, familiar = _survey(fit, channels, STEP_LAGS if by_position else (1,))
    lags = STEP_LAGS if by_position and not familiar else (1,)
    usable = channels if fit.keep_glitches else _usable(fit, channels, survey, familiar)
    whole = OneBand(model, survey if usable is channels else Survey.of(usable, lags))

    bands: OneBand | TwoBands = whole
    excerpts = [whole.excerpt]
    filtered = None
    if recording.highpass is None and (fit.highpass or _may_drift(whole)):
        cutoff = fit.highpass or min(_USUAL_CUTOFF, rate / _SHORTEST_PERIOD)
        copy = highpass(usable, cutoff).with_offset(0.0)
        split = TwoBands.of(whole, Survey.of(copy, lags))
        if fit.highpass or _drifts(split):
            bands = split
            filtered = copy.reader
            excerpts.append(split.excerpt)

    if not familiar:
        if by_position:
            check_order(fit, model, bands.excerpt.steps)
        # Either excerpt may be the one like the fit's, whose data the user may have filtered.
        checks.check_sizes(model, excerpts, fit.is_own)
    blanked = None if usable is channels else usable.reader
    reader = Subtraction(recording.reader, columns, bands, blanked, filtered)
    return replace(recording, read=reader, resolution=None)


def _survey(fit: Fitted, channels: Recording, lags: tuple[int, ...]) -> tuple[Survey, bool]:
    """Survey the data, and say whether their means show them to be the fit's, with no glitches.

    Those need no search for glitches and no checks, so a briefer survey does. The first row says
    beforehand which to make.
    """
    known = fit.fingerprint
    is_as_long = channels.lengths.sum() == known.n_samples
    may_be_own = is_as_long and known.means_are_telling and not fit.glitches
    if may_be_own and known.starts(channels):
        brief = Survey.of(channels)
        if known.has_means(brief.mean_of(channels)):
            return brief, True
    survey = Survey.of(channels, lags, peaks=not (fit.glitches or fit.keep_glitches))
    return survey, bool(may_be_own and known.has_means(survey.mean_of(channels)))


def _usable(fit: Fitted, channels: Recording, survey: Survey, familiar: bool) -> Recording:
    """Return the channels with gaps for glitches and dead stretches, or themselves if none."""
    usable = channels if familiar else _without_glitches(fit, channels, survey)
    if fit.dead_stretches and fit.is_own():
        return without_dead_stretches(usable, fit.dying, fit.dead_stretches)
    numbers, rows, _ = survey.excerpt
    return without_dead_stretches(usable, *find_deaths(usable, rows.T, numbers, fit.deviations))


def _without_glitches(fit: Fitted, channels: Recording, survey: Survey) -> Recording:
    """Return the channels with gaps for their glitches, or themselves if there are none."""
    if fit.glitches or survey.may_hold_glitches(channels):
        rule = learn_rule(channels)
        if rule.seen or find_glitches(channels, rule):
            return without_glitches(channels, rule)
    return channels


def _may_drift(whole: OneBand) -> bool:
    """Say whether the data hold something large that the fit did not see."""
    _, common = checks.relative_sizes(whole.model, whole.excerpt)
    return common > _GROWN or _is_uneven(whole)


def _drifts(split: TwoBands) -> bool:
    """Tell drift from a change of unit, which makes all channels grow alike in both bands."""
    whole = split.whole
    _, in_all = checks.relative_sizes(whole.model, whole.excerpt)
    _, in_fast = checks.relative_sizes(whole.model, split.excerpt)
    return in_all > _GROWN * in_fast or _is_uneven(whole)


def _is_uneven(whole: OneBand) -> bool:
    factors, _ = checks.relative_sizes(whole.model, whole.excerpt)
    return bool(factors.max() > _GROWN or checks.harm(whole.model, whole.excerpt) > _SPREADING)
