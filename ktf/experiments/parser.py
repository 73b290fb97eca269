"""The argument parser of the commands, the tables and the analyses."""

import argparse
from typing import NoReturn

from ktf.errors import UserError, unknown


class Parser(argparse.ArgumentParser):
    """A parser that takes no abbreviations, and whose errors are one plain message."""

    def __init__(self, prog: str, description: str, epilog: str | None = None) -> None:
        layout = argparse.RawDescriptionHelpFormatter
        super().__init__(prog, description=description, epilog=epilog, formatter_class=layout, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See `{self.prog} --help`.")

    def parse(self, words: list[str]) -> argparse.Namespace:
        # A misspelt flag comes first: argparse would only complain that the flag meant is missing.
        flags = [flag for action in self._actions for flag in action.option_strings]
        for word in words[: words.index("--")] if "--" in words else words:
            flag = word.partition("=")[0]
            if flag.startswith("--") and flag not in flags:
                raise unknown("flag", flag, flags)
        return self.parse_args(words)
