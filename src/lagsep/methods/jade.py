"""JADE (Cardoso and Souloumiac 1993): the fourth-order baseline of Ziehe and Müller."""

import numpy as np

from lagsep.arrays import Floats
from lagsep.asymptotics import PairErrors, Sources
from lagsep.limits import check_memory
from lagsep.methods.base import Method, Model
from lagsep.methods.nonlinear import Term
from lagsep.methods.sandwich import sandwich_errors
from lagsep.methods.whitening import AfterWhitening, Whitened
from lagsep.progress import track
from lagsep.solvers import Diagonalization, Stopping, fast
from lagsep.statistics import Statistics
from lagsep.statistics.samples import AllSamples

#: How many products of two signals to hold at once, unless that is too few samples for BLAS.
_BLOCK_VALUES = 1 << 19
_SHORTEST_BLOCK = 2048
#: The solver's working arrays, in units of the cumulants' size.
_COPIES = 4


def solve(whitened: Whitened, stopping: Stopping) -> Diagonalization:
    """Diagonalise all the cumulant matrices of the whitened signals."""
    return fast.solve(cumulants(whitened.samples), whitened.start, stopping)


def cumulants(samples: Floats) -> Floats:
    """Return the matrices cum(i, j, :, :) for i <= j, those with i < j weighted to count twice."""
    signals = samples[:-1]
    size = len(samples) - 1
    check_memory(
        _COPIES * size**3 * (size + 1) / 2,
        f"JADE's cumulants of {size} components",
        "Keep fewer with n_components, or use method 'tdsep-hybrid'.",
    )
    first, second = np.nonzero(np.tri(size).T)
    count = len(first)
    width = min(max(_BLOCK_VALUES // count, _SHORTEST_BLOCK), signals.shape[1])
    moments = np.zeros((count, count))
    room = np.empty((count, width))
    starts = range(0, signals.shape[1], width)
    for start in track(starts, "Cumulants", len(starts)):
        block = signals[:, start : start + width]
        row = 0
        products = room[:, : block.shape[1]]
        for index, signal in enumerate(block):
            np.multiply(signal, block[index:], out=products[row : row + size - index])
            row += size - index
        moments += products @ products.T

    # Take off what a Gaussian would give: 1 for each way to match the four indices in pairs.
    same = (first == second) * 1.0
    moments /= samples[-1].sum()
    moments -= same[:, None] * same
    moments.flat[:: count + 1] -= 1 + same
    moments *= np.sqrt(2 - same)[:, None]
    columns = np.empty((size, size), np.intp)
    columns[first, second] = columns[second, first] = np.arange(count)
    return moments.take(columns, axis=1)


def rough_errors(statistics: Statistics, model: Model, sources: Sources) -> PairErrors:
    """Of all the cumulants, only cum(i, i, i, j) changes to first order when a pair turns."""
    return sandwich_errors(statistics, model, sources, [Term("cube", "identity")])


METHOD = Method(
    AfterWhitening(solve),
    gather=AllSamples.read,
    rough_errors=rough_errors,
    remedy=(
        "JADE cannot separate sources that are as good as Gaussian. If their spectra differ, try "
        "method 'sobi' or 'tdsep-hybrid'."
    ),
)
