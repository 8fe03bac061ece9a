"""Files that a device's program writes under the suffix of a plain table."""

from pathlib import Path

#: What stands on the first line of BOXY's .txt, EyeLink's .asc and BCI2000's .dat.
_SIGNATURES = (b"BOXY.EXE:", b"** CONVERTED FROM", b"BCI2000V=", b"HeaderLen=")
_START_BYTES = 64


def true_format(path: Path) -> str | None:
    """Name the module for a file that has a table's suffix but is none."""
    if path.suffix.lower() == ".dat":
        header = path.with_suffix(".hea")
        if header.is_file() and path.name.encode() in header.read_bytes():
            return "wfdb"
        if path.with_suffix(".dap").is_file():  # Curry's header.
            return "mne"
    if path.is_file():
        with path.open("rb") as file:
            if file.read(_START_BYTES).lstrip().startswith(_SIGNATURES):
                return "mne"
    return None
