"""The tokenizer that spells saved token ids. It is the `tokenizer` extra."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from vf_engine.errors import InputError

_FILE = "tokenizer.json"


class Tokenizer:
    def __init__(self, name: str, *, may_download: bool = False) -> None:
        """A file, a folder that holds one, or a model's name on Hugging Face. Raises InputError."""
        try:
            import tokenizers
        except ImportError:
            raise InputError("a tokenizer needs: pip install 'vf-tui[tokenizer]'") from None
        self.name = name
        path = _located(name, may_download)
        try:
            self._tokenizer = tokenizers.Tokenizer.from_file(str(path))
        except Exception as error:  # It raises nothing narrower.
            raise InputError(f"{path} is not a tokenizer: {error}") from None

    def has(self, id: int | None) -> bool:
        return id is not None and 0 <= id < 1 << 32 and self._tokenizer.id_to_token(id) is not None

    def spell(self, ids: Sequence[int | None]) -> Iterator[str | None]:
        """Each one's text. A character that spans several goes to the last of them."""
        from tokenizers.decoders import DecodeStream

        stream = DecodeStream(skip_special_tokens=False)
        for id in ids:
            if id is None or not self.has(id):
                yield None
                continue
            try:
                yield stream.step(self._tokenizer, id) or ""
            except Exception:  # A decoder that rewrites what came before can't be streamed.
                stream = DecodeStream(skip_special_tokens=False)
                yield self._tokenizer.decode([id], skip_special_tokens=False)


def _located(name: str, may_download: bool) -> Path:
    path = Path(name).expanduser()
    if path.exists():
        return path / _FILE if path.is_dir() else path
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, _FILE, local_files_only=not may_download))
    except Exception as error:  # Its errors have no common base.
        if may_download:
            raise InputError(f"can't download {name}'s {_FILE}: {error}") from None
        raise InputError(
            f"the tokenizer {name!r} is no file or folder, and isn't in Hugging Face's cache; "
            "--download-tokenizer fetches it"
        ) from None
