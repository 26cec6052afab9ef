"""Rewrite a section's figures in docs/speed.md, between its two markers."""

import re

from benchmarks.peers import Peers
from benchmarks.timing import ROOT

PAGE = ROOT / "docs" / "speed.md"


def stamp(section: str, peers: Peers) -> str:
    """Name the section and the peers' versions."""
    used = (peers.versions if peers.used else {}).items()
    parts = [
        f"Section `{section}`",
        *(f"{name} {version}" for name, version in used if name in peers.used),
    ]
    reused = " The peers' times were reused." if peers.reused else ""
    return f"*{', '.join(parts)}.{reused}*"


def rewrite(page: str, section: str, content: str) -> str:
    """The page keeps a section's first table and its stamp, if it has markers for that section."""
    first, *_, last = content.split("\n\n")
    return re.sub(rf"(?s)(?<=<!-- {section} -->\n).*?(?=<!-- /{section} -->)", lambda _: f"{first}\n\n{last}\n", page)
