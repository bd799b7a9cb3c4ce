"""Writes that lose nothing if they fail, and let nobody new read a file.

None relies on hard links, which FAT and many shared or synced folders lack.
"""

import contextlib
import errno
import itertools
import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from pathlib import Path

_PRIVATE = 0o600


def create(path: Path, content: bytes, like: os.stat_result | None = None) -> bool:
    """Writes a whole file or none, with the permissions of `like`. False if the name is taken."""
    path.parent.mkdir(parents=True, exist_ok=True)
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL  # cannot overwrite, whoever else is writing
    try:
        descriptor = os.open(path, flags, _PRIVATE if like else 0o666)
    except FileExistsError:
        return False
    ours = os.fstat(descriptor)
    try:
        with _blaming(path), open(descriptor, "wb") as file:
            if like:
                _take_permissions(descriptor, like)
            file.write(content)
            file.flush()
            os.fsync(descriptor)  # a network disk may report its quota only now
    except BaseException:
        with contextlib.suppress(FileNotFoundError):
            if os.path.samestat(ours, path.stat()):
                path.unlink()
        raise
    return True


def replace(path: Path, text: str) -> None:
    """Like write_text, but the file has its old text until the new one is whole."""
    target, content = Path(os.path.realpath(path)), text.encode()
    old = target.stat() if target.exists() else None
    if old and target.read_bytes() == content:
        return
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    with _blaming(path):
        if old and not os.access(target, os.W_OK):  # a rename would not mind
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        create(draft, content, old)
        try:
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def replace_with_backup(path: Path, content: bytes, backups: Path) -> Path | None:
    """For a file that an editor may save at any moment. Returns the backup, if there was a file.

    The file is moved and not copied, so the backup has its last save and its permissions.
    """
    try:
        old = path.stat()
        backup = _move_aside(path, backups)
    except FileNotFoundError:
        create(path, content)
        return None
    try:
        create(path, content, old)
    except BaseException:
        if not os.path.lexists(path):
            shutil.move(backup, path)
        raise
    return backup


def create_backup(path: Path, content: bytes, folder: Path) -> Path:
    """Under the first free name, with the file's permissions."""
    folder.mkdir(exist_ok=True)
    names = (folder / f"{path.stem}.{n}{path.suffix}" for n in itertools.count(1))
    return next(name for name in names if create(name, content, path.stat()))


def _move_aside(path: Path, folder: Path) -> Path:
    backup = create_backup(path, b"", folder)
    try:
        with _blaming(backup):
            if path.is_symlink():  # moved, it might lead nowhere
                backup.chmod(_PRIVATE)  # its target may lie in a private folder
                shutil.copyfile(path, backup)
                path.unlink()
            else:
                shutil.move(path, backup)
    except BaseException:
        if path.exists() or not backup.stat().st_size:
            backup.unlink()
        raise
    return backup


def _take_permissions(descriptor: int, like: os.stat_result) -> None:
    mode = stat.S_IMODE(like.st_mode) | _PRIVATE
    with contextlib.suppress(OSError):  # only root may give a file away
        os.fchown(descriptor, like.st_uid, -1)
    try:
        os.fchown(descriptor, -1, like.st_gid)
    except OSError:
        mode &= ~stat.S_IRWXG  # those rights were another group's
    with contextlib.suppress(OSError):  # FAT has no permissions
        os.fchmod(descriptor, mode)


@contextlib.contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """The error of a failed write names no file."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
