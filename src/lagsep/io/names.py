"""Channel names for the formats that hold only ASCII."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

from lagsep.errors import listing, warn


def ascii_names(path: Path, names: Sequence[str], length: int | None = None) -> list[str]:
    """Spell names in ASCII, cut to any `length`. Number those that then repeat, and warn."""
    labels = []
    taken = {name for name in names if name == in_ascii(name)[:length]}
    for index, name in enumerate(names):
        plain = in_ascii(name) or f"ch{index}"
        label = plain[:length].strip()
        number = 1
        while label in taken and label != name:
            number += 1
            suffix = f"#{number}"
            room = None if length is None else length - len(suffix)
            label = plain[:room] + suffix
        taken.add(label)
        labels.append(label)

    pairs = zip(names, labels, strict=True)
    if renamed := [f"{name} to {label}" for name, label in pairs if name != label]:
        warn(
            f"{path.name} holds {length or 'only the'} ASCII characters of a name, which changes "
            f"{listing(renamed)}."
        )
    return labels


def in_ascii(text: str) -> str:
    """Take the accents off letters, write u for micro, and drop all else that is not ASCII."""
    plain = unicodedata.normalize("NFKD", text).replace("μ", "u").encode("ascii", "ignore").decode()
    return "".join(filter(str.isprintable, plain)).strip()
