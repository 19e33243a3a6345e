"""Jobs from paths to paths. Output appears whole or not at all."""

import logging
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from pixmend.contracts import Predictor
from pixmend.errors import PixmendError, raise_all
from pixmend.files import atomic, list_files, refuse_existing, staging_folder
from pixmend.inference.runner import run, tile_threads
from pixmend.inference.streaming import ahead
from pixmend.media.clip import Clip, FileClip, open_clip
from pixmend.media.frame import Content, Frame
from pixmend.media.photo import PHOTO
from pixmend.progress import progress

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """How to turn inputs into files.

    Attributes:
        predictor: Makes the predictor for a clip.
        content: The kind of result.
        temporal: Whether a folder is one clip.
        extras: The keys of the pictures that are saved beside each result.
        skip_existing: In a folder of photos, leave finished results alone and do the rest.
    """

    predictor: Callable[[Clip], Predictor]
    content: Content
    temporal: bool
    extras: Iterable[str] = ()
    overwrite: bool = False
    skip_existing: bool = False

    def run(self, source: Path, output: Path) -> None:
        if not source.exists():
            raise PixmendError(f"{source} does not exist.")
        if not source.is_dir():
            self._photo(open_clip(source), output / self._name(source.name) if output.is_dir() else output)
            return
        if output.is_file() or (not output.exists() and output.suffix.lower() in self.content.suffixes):
            raise PixmendError(f"{source} is a folder, so the output must be a folder too, not {output}.")
        if output.resolve() == source.resolve():
            raise PixmendError(f"Writing into {source} would replace the originals. Name another folder.")
        if self.temporal:
            self._frames(open_clip(source), output)
        else:
            self._batch(source, output)

    def write(self, clip: Clip, output: Path) -> None:
        """One clip into a picture, if `output` is named like one, or else into a folder of frames."""
        if clip.count == 1 and output.suffix:
            self._photo(clip, output)
        elif output.is_file() or (not output.exists() and output.suffix.lower() in self.content.suffixes):
            raise PixmendError(f"{clip.name} has several frames, so the output must be a folder, not {output}.")
        else:
            self._frames(clip, output)

    def save(self, result: Frame, output: Path) -> None:
        """Write one result and its extras."""
        with ExitStack() as drafts:
            self.content.write(result, drafts.enter_context(atomic(output, self.overwrite)))
            for key, path in self._extra_paths(output).items():
                PHOTO.write(Frame(result.extras[key]), drafts.enter_context(atomic(path, self.overwrite)))

    def _name(self, name: str) -> str:
        """The input's name, in its own format where the content allows."""
        path = Path(name)
        if self.content is PHOTO and path.suffix.lower() in PHOTO.suffixes:
            return name
        return str(path.with_suffix(self.content.suffixes[0]))

    def _extra_paths(self, output: Path) -> dict[str, Path]:
        return {key: output.with_suffix(f".{key}.png") for key in self.extras}

    def _photo(self, clip: Clip, output: Path) -> None:
        self.content.check(output)
        for path in (output, *self._extra_paths(output).values()):
            refuse_existing(path, self.overwrite)
        predictor = self.predictor(clip)
        self.content.check(output, predictor.output_size(clip.size))
        [result] = run(predictor, clip)
        self.save(result, output)

    def _batch(self, folder: Path, output: Path) -> None:
        """Separate photos, subfolders included. A bad file does not stop the others."""
        sources = list_files(folder, PHOTO.suffixes, recursive=True)
        if output.resolve().is_relative_to(folder.resolve()):
            sources = [path for path in sources if not path.resolve().is_relative_to(output.resolve())]
        if not sources:
            raise PixmendError(f"{folder} holds no pictures.")
        targets = self._targets([path.relative_to(folder) for path in sources], output)
        work = [(s, t) for s, t in zip(sources, targets, strict=True) if not (self.skip_existing and t.exists())]
        if not self.overwrite and (taken := [target for _, target in work if target.exists()]):
            raise PixmendError(
                f"{taken[0]} already exists ({len(taken)} of {len(work)} results do). "
                "Pass --overwrite to replace them, or --skip-existing to do the rest."
            )

        def attempt(paths: tuple[Path, Path]) -> str | None:
            try:
                self._photo(open_clip(paths[0]), paths[1])
            except PixmendError as error:
                return str(error)
            except OSError as error:
                return f"{paths[0]}: {error}"
            return None

        failures = []
        with ThreadPoolExecutor(tile_threads()) as pool, progress(folder.name, len(work)) as advance:
            for failure in pool.map(attempt, work):
                failures += [failure] * bool(failure)
                advance()
        raise_all(f"Wrote {len(work) - len(failures)} of {len(work)} files; failed", failures)

    def _targets(self, names: Iterable[Path], output: Path) -> list[Path]:
        claimed: dict[Path, Path] = {}
        for name in names:
            target = output / self._name(str(name))
            if claimed.setdefault(target, name) != name:
                raise PixmendError(f"{claimed[target]} and {name} would both become {target}. Rename one.")
        return list(claimed)

    def _frames(self, clip: Clip, output: Path) -> None:
        """One clip into a folder of frames, which are moved into place only when all are done."""
        numbered = [Path(f"{index:06d}.png") for index in range(clip.count or 0)]
        names = [Path(path.name) for path in clip.paths] if isinstance(clip, FileClip) else numbered
        targets = self._targets(names, output)
        predictor = self.predictor(clip)
        for target in targets:
            refuse_existing(target, self.overwrite)
            self.content.check(target, predictor.output_size(clip.size))
        with staging_folder(output) as stage, progress(output.name, clip.count) as advance:
            for result, target in zip(ahead(run(predictor, clip)), targets, strict=True):
                self.save(result, stage / target.name)
                advance()
            output.mkdir(exist_ok=True)
            for draft in stage.iterdir():
                draft.replace(output / draft.name)
