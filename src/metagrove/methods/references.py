"""The works that a text cites. references.txt has one on each line, in APA style."""

import re
from functools import cache
from importlib.resources import files

_AUTHOR = re.compile(r"(\w[\w’-]+), [A-Z]\.")


@cache
def works() -> dict[str, str]:
    """Each under the form in which it is cited: "Holm, 1979", or "Li et al., 2019"."""
    found = {}
    for work in files(__package__).joinpath("references.txt").read_text("utf-8").splitlines():
        authors, _, rest = work.partition(" (")
        names = _AUTHOR.findall(authors)
        cited = " & ".join(names) if len(names) < 3 else f"{names[0]} et al."
        found[f"{cited}, {rest[:4]}"] = work
    return found


def references(text: str) -> list[str]:
    return [work for key, work in works().items() if re.search(rf"[(;.] ?{re.escape(key)}", text)]
