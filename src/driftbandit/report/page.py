"""One self-contained HTML page, which every report fills with its own sections."""

import os
import re
from base64 import b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from driftbandit import __version__
from driftbandit.display.style import NARROW, WIDE, as_svg, styled
from driftbandit.display.text import Table, is_warning, printable
from driftbandit.files import replacing

_WORDS = re.compile(r"[^\s,:]*[\s,:]+|[^\s,:]+")  # after which a line may break

Drawing = Callable[[float], Figure]  # from a width in inches


@dataclass(frozen=True)
class Section:
    heading: str
    text: str = ""
    figure: Drawing | None = None  # drawn twice: for a desktop and for a phone
    table: Table | None = None
    notes: Sequence[str] = ()


def write_page(
    path: str | os.PathLike[str],
    title: str,
    subtitle: str,
    verdict: Sequence[str],
    sections: Sequence[Section],
) -> None:
    """Write the page whole or not at all. The verdict's first sentence is set large."""
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: value if hasattr(value, "__html__") else printable(value),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("page.html").render(
        title=title,
        subtitle=subtitle,
        verdict=verdict,
        warnings=[note for section in sections for note in section.notes if is_warning(note)],
        sections=sections,
        words=_WORDS.findall,
        version=__version__,
        wide=lambda draw: _embedded(draw, WIDE),
        narrow=lambda draw: _embedded(draw, NARROW),
    )
    with replacing(Path(path).expanduser()) as draft:
        draft.write_text(page, encoding="utf-8")


@styled()
def _embedded(draw: Drawing, width: float) -> str:
    return "data:image/svg+xml;base64," + b64encode(as_svg(draw(width))).decode()
