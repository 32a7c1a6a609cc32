"""The flags that name a tokenizer."""

from argparse import ArgumentParser, Namespace

from vf_engine.errors import InputError
from vf_engine.read.analysis.tokens.tokenizer import Tokenizer
from vf_tui.screens.tokens.choice import CHOICE


def add_tokenizer(parser: ArgumentParser) -> None:
    where = (
        "spells saved token ids: a tokenizer.json, its folder, or a name in Hugging Face's cache"
    )
    parser.add_argument("--tokenizer", metavar="NAME_OR_PATH", help=where)
    parser.add_argument("--download-tokenizer", action="store_true", help="fetch it if need be")


def choose_tokenizer(options: Namespace) -> Tokenizer | None:
    """For every screen too. Raises InputError."""
    if options.tokenizer:
        CHOICE.tokenizer = Tokenizer(options.tokenizer, may_download=options.download_tokenizer)
    elif options.download_tokenizer:
        raise InputError("--download-tokenizer needs --tokenizer NAME")
    return CHOICE.tokenizer
