"""A recording as one stream of ROS 2 messages, whatever it was written by and however it ended."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import zstandard

from uav_seg.bags.names import BAG_FILE, METADATA
from uav_seg.bags.serial import deserialise, standard_type, to_cdr
from uav_seg.bags.storage import CDR, STORAGES, Record, Storage, Stream
from uav_seg.errors import InputError

log = logging.getLogger(__name__)

MAX_MESSAGE_BYTES = 1 << 29
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


@dataclass(frozen=True)
class Topic:
    name: str
    type: str  # as recorded
    count: int


@dataclass(frozen=True)
class Message:
    topic: str
    type: str  # a standard ROS 2 type
    time: float  # when it was recorded, in seconds
    cdr: bytes

    def decoded(self) -> Any:
        return deserialise(self.cdr, self.type)


class Bag:
    """A lone file, or a folder of the parts of one recording. metadata.yaml is not needed."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).parent if Path(path).name == METADATA else Path(path)
        self.notes: list[str] = []  # what was missing, or assumed
        self._noted: set[str] = set()
        self.files = self._find_files()
        self._parts: list[tuple[Path, bool, set[str]]] = []  # each file, whether it has an index, and its topics
        counts: Counter[Stream] = Counter()
        for file in self.files:
            try:
                counts.update(self._survey(file))
            except InputError as error:
                if len(self.files) == 1:
                    raise
                self.note(f"{error}; it is left out")
        found: dict[str, Topic] = {}
        for stream, count in sorted((+counts).items()):
            before = found[stream.topic].count if stream.topic in found else 0
            found[stream.topic] = Topic(stream.topic, stream.type, before + count)
        if not found:
            raise InputError(f"{self.path}: holds no messages")
        self.topics = found  # those that have messages

    def note(self, text: str, kind: str = "") -> None:
        """Tells the user once, or once for each `kind`."""
        if (kind or text) not in self._noted:
            self._noted.add(kind or text)
            self.notes.append(text)
            log.warning("%s", text)

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        """Streams the topics in the order of recording. What is damaged is left out, with a note."""
        for file, indexed, held in self._parts:
            if held.isdisjoint(topics):
                continue
            for stream, time, data in self._records(file, indexed, topics):
                try:
                    if stream.encoding == CDR and data.startswith(_ZSTD_MAGIC):
                        data = _unpacked(data)
                    message = Message(stream.topic, standard_type(stream.type), time * 1e-9, to_cdr(stream, data))
                except (InputError, zstandard.ZstdError) as error:
                    self.note(f"{file}: {stream.topic}: {error}", kind=stream.topic)
                else:
                    yield message

    def _records(self, file: Path, indexed: bool, topics: Collection[str]) -> Iterator[Record]:
        with _opened(file) as (plain, storage):
            try:
                records = storage.read(plain, topics) if indexed else storage.salvage(plain)
                yield from (record for record in records if record[0].topic in topics)
            except Exception as error:  # on a damaged file, the formats' libraries raise errors of every kind
                if indexed:  # the others were reported when they were counted
                    self.note(f"{file}: is damaged ({_cause(error)}); it was read up to there")

    def _survey(self, file: Path) -> Counter[Stream]:
        counts: Counter[Stream] = Counter()
        with _opened(file) as (plain, storage):
            try:
                for stream, count in storage.contents(plain):
                    counts[stream] += count
                indexed = True
            except Exception:
                indexed = False
                try:
                    counts.update(stream for stream, _, _ in storage.salvage(plain))
                except Exception as error:
                    if not counts:
                        raise InputError(f"{file}: is cut off or damaged before its first whole message") from error
                    self.note(f"{file}: is cut off or damaged; its first {counts.total():,} messages are read")
        self._parts.append((file, indexed, {stream.topic for stream in +counts}))
        return counts

    def _find_files(self) -> list[Path]:
        if not self.path.is_dir():
            if not self.path.is_file():
                raise InputError(f"{self.path}: no such file or folder")
            return [self.path]
        names = {file.name for file in self.path.iterdir() if BAG_FILE.fullmatch(file.name) and file.is_file()}
        names -= {f"{name}.zstd" for name in names}  # the recorder stopped while it was compressing
        if not names:
            raise InputError(f"{self.path}: is a folder with no .bag, .mcap or .db3 file in it")
        if len({re.sub(r"[-_\d]*\.(bag|mcap|db3).*", "", name, flags=re.IGNORECASE) for name in names}) > 1:
            raise InputError(f"{self.path}: holds several recordings; name one of {', '.join(sorted(names)[:10])}")
        if (metadata := self.path / METADATA).is_file():
            listed = re.findall(r"([^\s/'\"]+\.(?:db3|mcap))", metadata.read_text(errors="replace"))
            if len(set(listed)) > len(names):
                self.note(f"{self.path}: metadata.yaml lists {len(set(listed))} files, and {len(names)} are here")
        return [self.path / name for name in sorted(names, key=lambda name: [*map(int, re.findall(r"\d+", name))])]


@contextmanager
def _opened(file: Path) -> Iterator[tuple[Path, Storage]]:
    """The file's kind, by its content. A compressed one is unpacked to the temporary folder while it is read."""
    if _start_of(file).startswith(_ZSTD_MAGIC):
        with TemporaryDirectory() as folder:
            plain = Path(folder, file.stem)
            try:
                with file.open("rb") as source, plain.open("wb") as target:
                    zstandard.ZstdDecompressor().copy_stream(source, target)
            except (OSError, zstandard.ZstdError) as error:
                raise InputError(f"{file}: cannot be unpacked into {folder} (see TMPDIR): {_cause(error)}") from error
            yield plain, _storage_of(file, _start_of(plain))
    else:
        yield file, _storage_of(file, _start_of(file))


def _start_of(file: Path) -> bytes:
    with file.open("rb") as source:
        return source.read(16)


def _unpacked(data: bytes) -> bytes:
    """A message that was compressed by itself. A small one can unpack to gigabytes."""
    plain = bytearray()
    for piece in zstandard.ZstdDecompressor().read_to_iter(data):
        plain += piece
        if len(plain) > MAX_MESSAGE_BYTES:
            raise InputError(f"a message unpacks to more than the limit of {MAX_MESSAGE_BYTES:,} bytes")
    return bytes(plain)


def _storage_of(file: Path, start: bytes) -> Storage:
    for storage in STORAGES:
        if start.startswith(storage.magic):
            return storage
    raise InputError(f"{file}: {'is not a ROS 1 bag, an MCAP file or a ROS 2 database' if start else 'is empty'}")


def _cause(error: Exception) -> str:
    return " ".join(str(error).split())[:100] or type(error).__name__
