"""A few freely licensed photos for the demos; `CREDITS.md` says whose they are."""

from pathlib import Path


def sample_photos() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("*.webp"))}
