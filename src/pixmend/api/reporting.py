"""`report`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pixmend.api.models import StrPath
from pixmend.errors import PixmendError
from pixmend.files import refuse_existing

if TYPE_CHECKING:
    from pixmend.evaluation.scoring import Scores


def require_page(output: Path, overwrite: bool) -> None:
    """Refuse a place where a report cannot go, before the work that it reports on."""
    if output.suffix.lower() not in (".html", ".htm"):
        raise PixmendError(f"Cannot write {output}: a report is a web page, so end its name in .html")
    refuse_existing(output, overwrite)


def report(sources: StrPath | Scores | Sequence[StrPath | Scores], output: StrPath, *, overwrite: bool = False) -> Path:
    """Write one offline HTML page that compares run folders, or else results of `evaluate`."""
    from pixmend.evaluation.report import scores_page
    from pixmend.evaluation.scoring import Scores
    from pixmend.training.folder import RunFolder
    from pixmend.training.report import runs_page

    require_page(Path(output), overwrite)
    sources = [sources] if isinstance(sources, str | os.PathLike | Scores) else sources
    scores = [source for source in sources if isinstance(source, Scores)]
    runs = [RunFolder(Path(source)) for source in sources if not isinstance(source, Scores)]
    if bool(scores) == bool(runs):
        raise PixmendError("A report needs either run folders or results of `evaluate`.")
    (scores_page(scores) if scores else runs_page(runs)).write(Path(output), overwrite)
    return Path(output)
