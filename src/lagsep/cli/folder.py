"""A folder of results, which always holds those of one run.

A hidden list in it says which files that run wrote, and what they held. The next run replaces
those results, and never overwrites or removes any other file.
"""

import json
import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from lagsep.cli.console import Outcome
from lagsep.cli.signals import unstoppable
from lagsep.display import printable
from lagsep.errors import LagsepError, listing
from lagsep.storage import whole_files

_LIST = ".lagsep.json"
#: The demo's recording and its truth are data. They stay until a run writes them again.
_DATA = {"mixture.csv", "mixture-mixing.csv"}
#: A larger file is known by its time of writing, which is quicker but does not survive a copy.
_CHECKSUM_BYTES = 1 << 24


class Folder:
    """Where a run's results go. One that could not take them is refused at once.

    Parameters
    ----------
    path : str
        It need not exist yet.
    inputs : sequence of str
        The files that the run reads.
    shared : bool
        Whether this run adds to the last one's results, and replaces only those of the same name.
    """

    def __init__(self, path: str, inputs: Sequence[str] = (), shared: bool = False) -> None:
        self.path = Path(path)
        self._shared = shared
        self._inputs = [Path(name) for name in inputs if Path(name).exists()]
        self._written: list[str] = []
        existing = next(at for at in (self.path, *self.path.parents) if os.path.lexists(at))
        if not existing.is_dir():
            raise LagsepError(f"Cannot write to {path}: {existing} is not a folder.")
        if not os.access(existing, os.W_OK | os.X_OK):
            raise LagsepError(f"Cannot write to {path}: the folder {existing} is read-only.")
        self.check([])

    def check(self, names: Iterable[str]) -> None:
        """Refuse to go on if writing these files, in place of the last run's, would lose any."""
        earlier = self._earlier()
        for name in [*names, *self._outgoing(earlier)]:
            path = self.path / name
            if not path.exists():
                continue
            if any(map(path.samefile, self._inputs)):
                raise LagsepError(
                    f"{path} is also an input, and this run would replace it. "
                    "Choose another folder."
                )
            if earlier.get(name) != _stamp(path):
                cause = "has changed since lagsep wrote it" if name in earlier else "is in the way"
                raise LagsepError(f"{path} {cause}. Move it, or choose another folder.")

    @contextmanager
    def replacing(self) -> Iterator[Path]:
        """Yield a scratch folder, whose files replace the last run's if the block finishes."""
        stale: list[Path] = []
        with together(self.path, stale) as scratch:
            yield scratch
            stamps = {path.name: _stamp(path) for path in sorted(scratch.iterdir())}
            self.check(stamps)
            earlier = self._earlier()
            outgoing = self._outgoing(earlier)
            stale += [self.path / name for name in outgoing if name not in stamps]
            kept = {name: stamp for name, stamp in earlier.items() if name not in outgoing}
            (scratch / _LIST).write_text(json.dumps(kept | stamps), encoding="utf-8")
        self._written = list(stamps)

    def added_to(self, outcome: Outcome) -> Outcome:
        """Say in an outcome which files were written."""
        line = printable(f"Wrote to {self.path}: {listing(self._written, 12)}.")
        files = [str(self.path / name) for name in self._written]
        return outcome.extended(line, files=files)

    def _outgoing(self, earlier: dict[str, list[int]]) -> list[str]:
        """Name those of the last run's files that go, whether or not this run writes them."""
        return [] if self._shared else sorted(earlier.keys() - _DATA)

    def _earlier(self) -> dict[str, list[int]]:
        """Return the stamp that each of the last run's files had, if it is still there."""
        try:
            stamps = dict(json.loads((self.path / _LIST).read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return {}
        return {path.name: stamps[path.name] for path in self.path.iterdir() if path.name in stamps}


@contextmanager
def together(folder: Path, stale: Sequence[Path] = ()) -> Iterator[Path]:
    """Act as `whole_files`, then remove the `stale` files. No signal splits these last steps."""
    scratch = folder
    try:
        with ExitStack() as last_steps:
            with whole_files(folder) as scratch:
                yield scratch
                last_steps.enter_context(unstoppable())
            for path in stale:
                path.unlink()
    except OSError as error:
        raise LagsepError(f"Cannot write to {folder}: {error.strerror or error}.") from error
    except LagsepError as error:
        raise LagsepError(str(error).replace(str(scratch), str(folder))) from error


def _stamp(path: Path) -> list[int]:
    status = path.stat()
    if path.is_file() and status.st_size <= _CHECKSUM_BYTES:
        return [status.st_size, zlib.crc32(path.read_bytes())]
    return [status.st_size, status.st_mtime_ns]
