"""The largest jobs that lagsep takes on. Each is checked before the work starts."""

from lagsep.errors import LagsepError

MAX_CHANNELS = 2_048
#: For `separate_convolutive`, whose memory grows with the square of their number.
MAX_MICROPHONES = 8
MAX_LAGS = 20_000
MAX_LAG = 1_000_000
#: Sums of squares must stay within float64, so a channel must lie between this and its inverse.
MAX_VALUE = 1e140
#: The most memory that any one array may take, in bytes.
MAX_BYTES = 4 << 30


def check_memory(n_values: float, what: str, remedy: str) -> None:
    """Refuse to build an array of so many float64 values if it is past the limit."""
    if 8 * n_values > MAX_BYTES:
        raise LagsepError(
            f"{what} would take {8 * n_values / 2**30:,.1f} GiB, and the limit is "
            f"{MAX_BYTES >> 30} GiB. {remedy}"
        )
