"""Downloads that resume, retry and are checked, and archives that stay inside their folder."""

import dataclasses
import errno
import glob
import os
import posixpath
import shutil
import tarfile
import urllib.parse
import zipfile
import zlib
from collections.abc import Sequence

from dnoc_tf.common import files, locks
from dnoc_tf.common.errors import DnocError
from dnoc_tf.common.progress import progress_bar, say

ARCHIVES = (".zip", ".tar.gz", ".tgz", ".tar")
_RETRIES, _TIMEOUT = 6, 60


def is_url(source: str) -> bool:
    return source.startswith(("http://", "https://"))


def _readable(size: int | None) -> str:
    if size is None:
        return "size unknown"
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"


def _folder_for(source: str) -> str:
    folder = files.cache_dir("downloads", files.fingerprint(source)[:8])
    if files.is_remote(folder):
        raise DnocError(f"Downloads need a local cache, and DNOC_CACHE is {files.cache_dir()}.")
    return folder


@dataclasses.dataclass(frozen=True)
class Download:
    """A file on the web. `checksum` is like "sha256:..." or "md5:...", where one is known."""

    url: str
    size: int | None = None
    checksum: str | None = None

    @property
    def name(self) -> str:
        return posixpath.basename(urllib.parse.urlsplit(self.url).path) or "download"

    @property
    def path(self) -> str:
        return os.path.join(_folder_for(self.url), self.name)

    def is_cached(self) -> bool:
        return os.path.exists(self.path) or os.path.exists(f"{self.path}.unpacked")

    def parts(self) -> list[str]:
        """What a stopped download has left."""
        return glob.glob(f"{glob.escape(self.path)}*.part")

    def file(self) -> str:
        """The path of the whole, checked file, which is downloaded if need be."""
        if not os.path.exists(self.path):
            with locks.exclusive(os.path.dirname(self.path), wait=True):
                if not os.path.exists(self.path):
                    self._download(f"{self.path}.unchecked")
        return self.path

    def folder(self) -> str:
        """The unpacked archive. The archive itself is deleted, to halve the space."""
        target = f"{self.path}.unpacked"
        if not os.path.exists(target):
            _unpack_once(self.file(), target)
            files.remove(self.path)
        return target

    def _download(self, target: str) -> None:
        import gdown

        say(f"Downloading {self.url} ({_readable(self.size)}).")
        try:
            with progress_bar(self.name, self.size, "B") as bar:

                def show(done: int, total: int | None) -> None:
                    bar.total = total
                    bar.update(done - bar.n)

                options = {"resume": True, "retries": _RETRIES, "timeout": _TIMEOUT}
                gdown.download(
                    self.url, target, quiet=True, use_cookies=False, progress=show, **options
                )
        except (OSError, gdown.DownloadError) as error:
            if getattr(error, "errno", None) == errno.ENOSPC:
                raise
            anew = "".join(f", delete {part} to start anew" for part in self.parts())
            raise DnocError(
                f"Cannot download {self.url}: {str(error).splitlines()[0].rstrip('.')[:200]}. "
                f"Run the command again to go on{anew}, or put the file at {self.path}."
            ) from None
        algorithm, _, digest = (self.checksum or "").partition(":")
        if digest and files.digest(target, algorithm) != digest:
            os.remove(target)
            raise DnocError(f"{self.url} lacks the checksum {self.checksum}, so it was deleted.")
        os.replace(target, self.path)


def announce(downloads: Sequence[Download]) -> None:
    """Says what is about to be fetched, and checks that it fits, unpacked too."""
    needed = [download for download in downloads if not download.is_cached()]
    sizes = [download.size or 0 for download in needed]
    if not needed:
        return
    files.make_dirs(cache := files.cache_dir("downloads"))
    listed = ", ".join(f"{download.name} ({_readable(download.size)})" for download in needed)
    say(f"To download into {cache}: {listed}.")
    begun = sum(os.path.getsize(part) for download in needed for part in download.parts())
    if (free := shutil.disk_usage(cache).free) < (room := sum(sizes) + max(sizes) - begun):
        raise DnocError(
            f"That needs {_readable(room)}, and {cache} has {_readable(free)} free. "
            "Set DNOC_CACHE to a folder on a larger disk."
        )


def unpacked(archive: str) -> str:
    """A local archive's contents, in the cache."""
    target = os.path.join(
        _folder_for(files.digest(archive)), f"{os.path.basename(archive)}.unpacked"
    )
    _unpack_once(archive, target)
    return target


def _unpack_once(archive: str, target: str) -> None:
    with locks.exclusive(os.path.dirname(target), wait=True):
        if os.path.exists(target):
            return
        say(f"Unpacking {os.path.basename(archive)}.")
        try:
            with files.atomic_folder(target) as temporary:
                if zipfile.is_zipfile(archive):
                    shutil.unpack_archive(archive, temporary, "zip")
                else:
                    with tarfile.open(archive) as source:
                        source.extractall(temporary, filter="data")
                files.make_dirs(temporary)
        except tarfile.FilterError as error:
            raise DnocError(f"{archive} is refused: {error}.") from None
        except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError):
            raise DnocError(f"{archive} is not a whole zip or tar archive. Delete it.") from None
