"""What the compiler told about a build, kept beside its library."""

import dataclasses
import json
import time
from dataclasses import dataclass
from pathlib import Path

from course_utils._build.sources import Recipe
from course_utils._host.digest import digest, folder_digest

_FILE = "manifest.json"


@dataclass(frozen=True)
class Manifest:
    dependencies: dict[str, str | None]  # those that the cache's key lacks: a digest for each path
    header_folders: list[str]  # in other folders, the same names would be other headers
    functions: list[tuple[str, str, str, list[str]]]  # a Function, and its types
    overloaded: list[str]

    @staticmethod
    def read(folder: Path) -> "Manifest":
        return Manifest(**json.loads((folder / _FILE).read_text()))

    def write(self, folder: Path) -> None:
        (folder / _FILE).write_text(json.dumps(dataclasses.asdict(self)))

    def headers(self) -> list[Path]:
        return list(filter(Path.is_file, map(Path, self.dependencies)))

    def changes(self, recipe: Recipe) -> object:
        """None if this build is still the recipe's. Otherwise, what tells the next one from it."""
        now = {name: _fingerprint(Path(name)) for name in self.dependencies}
        folders = folders_of(recipe) if self.headers() else self.header_folders
        return (
            None if (now, folders) == (self.dependencies, self.header_folders) else (now, folders)
        )


def folders_of(recipe: Recipe) -> list[str]:
    beside_files = [path.parent for path, _ in recipe.units]
    return [str(folder.absolute()) for folder in recipe.header_folders() + beside_files]


def fingerprints(paths: set[Path], started: float) -> dict[str, str | None]:
    """A file that was saved while the compiler ran may have been read as it was before."""
    return {
        str(path): "" if started < path.stat().st_mtime <= time.time() else _fingerprint(path)
        for path in sorted(paths)
    }


def _fingerprint(path: Path) -> str | None:
    if path.is_dir():
        return folder_digest(path)
    return digest(path.read_bytes()) if path.exists() else None
