"""``python -m lagsep`` is the ``lagsep`` command."""

from lagsep.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
