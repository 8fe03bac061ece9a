"""Follow the manual's walks, and bring them up to date: python docs/walks.py RECORDINGS.

RECORDINGS is a folder that holds the files which the walks name. A picture is the figure that the
code above it draws, and quoted output is what the command now prints. Read the diff afterwards,
to see that the text around them still holds.
"""

import contextlib
import difflib
import io
import re
import shlex
import shutil
import sys
import tempfile
import warnings
from itertools import groupby
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

from lagsep import LagsepWarning, cli

DOCS = Path(__file__).resolve().parent
RECORDINGS = {
    "eeg": ["eeglab_data.set", "eeglab_data.fdt"],
    "ecg": ["foetal_ecg.dat"],
    "room": ["sisec_live_image1.flac", "sisec_live_image2.flac"],
    "noisy": [],
}
# A block of code or a command with its output, and the picture that follows it, if any.
STEP = re.compile(r"^```(python|console)\n(.*?)^```\n(?:\n!\[[^\n]*\]\(\.\./(\S+)\))?", re.M | re.S)


def follow(walk, recordings=None, update=False):
    """Run a walk's steps in the current folder, and return the variables that its code sets."""
    for name in RECORDINGS[walk]:
        shutil.copyfile(next(recordings.rglob(name)), name)
    plt.switch_backend("agg")
    path = DOCS / "walks" / f"{walk}.md"
    page = path.read_text("utf-8")
    variables = {}
    for kind, text, picture in STEP.findall(page):
        if kind == "console":
            page = page.replace(text, run_command(text))
            continue
        with warnings.catch_warnings(action="ignore", category=LagsepWarning):
            exec(compile(text, path.name, "exec"), variables)
        if update and picture:
            png = io.BytesIO()
            plt.savefig(png, format="png", dpi=100)
            save_small(png, DOCS / picture)
        plt.close("all")
    if update:
        path.write_text(page, "utf-8")
    return variables


def run_command(block):
    """Run the command in a block's first line, and return the block with today's output."""
    command, *quoted = block.splitlines()
    with contextlib.redirect_stdout(io.StringIO()) as output:
        status = cli.main(shlex.split(command.removeprefix("$ lagsep ")))
    if status:
        raise RuntimeError(f"{command} ended with status {status}.")
    return "\n".join([command, *requoted(quoted, output.getvalue().splitlines()), ""])


def requoted(quoted, printed):
    """Replace each run of lines between "..." by as many printed ones, from the likest start."""
    lines = []
    for is_gap, run in groupby(quoted, lambda line: line == "..."):
        run = list(run)
        if not is_gap:
            (first,) = difflib.get_close_matches(run[0], printed, n=1, cutoff=0)
            start = printed.index(first)
            run = printed[start : start + len(run)]
        lines += run
    return lines


def photograph_report(report):
    """Take the picture of a report with its first component ticked. This needs Chromium."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--disable-gpu", "--disable-background-networking", "--disable-component-update"],
        )
        page = browser.new_page(viewport={"width": 1300, "height": 1600})
        page.goto(report.resolve().as_uri())
        page.locator("#rows input").first.check()
        page.wait_for_timeout(400)
        save_small(io.BytesIO(page.locator("#bench").screenshot()), DOCS / "figures/report.png")


def save_small(png, path):
    """Save a picture with a palette, which makes it a third as large."""
    picture = Image.open(png).convert("RGB")
    small = picture.quantize(256, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)
    small.save(path, optimize=True)


def main(recordings):
    """Follow each walk in a folder of its own."""
    for walk in RECORDINGS:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            follow(walk, recordings, update=True)
            if walk == "eeg":
                photograph_report(Path("out/report.html"))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
